project(
  'relevec', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: [
    'buildtype=release',  # below -O3 the kernel loops stay scalar
    'c_std=c11',
    # Free-threaded Python has no limited API, and meson-python reads only this option.
    'python.allow_limited_api=' + run_command(
      find_program('python', 'python3'), '-c',
      'import sysconfig; print(not sysconfig.get_config_var("Py_GIL_DISABLED"))',
      check: true,
    ).stdout().strip().to_lower(),
  ],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
libomp = get_option('libomp')
if libomp == '' or get_option('openmp').disabled()
  openmp = dependency('openmp', language: 'c', required: get_option('openmp'))
else
  # Meson looks only for Homebrew's libomp, which needs as new a macOS as the build machine's.
  openmp = declare_dependency(
    compile_args: ['-Xpreprocessor', '-fopenmp', '-I' + libomp / 'include'],
    link_args: ['-L' + libomp / 'lib', '-Wl,-rpath,' + libomp / 'lib', '-lomp'],
  )
endif

# Both flags are needed to vectorise exp and sqrt; neither changes a result.
add_project_arguments(
  cc.get_supported_arguments('-fno-trapping-math', '-fno-math-errno'), language: 'c',
)

checked = get_option('checked') ? 'True' : 'False'
add_project_arguments(
  '-I', meson.project_source_root() / 'src',
  '-X', 'freethreading_compatible=True',
  '-X', f'boundscheck=@checked@,initializedcheck=@checked@,wraparound=False,cdivision=True',
  language: 'cython',
)

# Module suffix -> compiler flags. runtime/simd.py picks among them at import.
instruction_sets = {'': []}
if host_machine.cpu_family() == 'x86_64' and cc.get_argument_syntax() == 'gcc'
  instruction_sets += {
    '_avx2': ['-mavx2', '-mfma', '-ffp-contract=fast'],
    '_avx512': [
      '-mavx512f', '-mavx512dq', '-mavx512vl', '-mfma', '-ffp-contract=fast',
      '-mprefer-vector-width=512',
    ],
  }
endif

once = {'': []}
modules = [
  # folder, name, builds, dependencies
  ['relevec/runtime', '_team', once, [openmp]],
  ['relevec/linalg', '_design', once, []],
  ['relevec/linalg', '_finite', once, []],
  ['relevec/linalg', '_project', once, []],
  ['relevec/linalg', '_products', once, []],
  ['relevec/linalg', '_cholesky', once, []],
  ['relevec/linalg', '_factor', once, []],
  ['relevec/kernels', '_formulas', instruction_sets, []],
  ['relevec/kernels', '_tiles', once, []],
  ['relevec/kernels', '_pullback', once, []],
  ['relevec/posterior', '_logistic', instruction_sets, []],
  ['relevec/posterior', '_odds', once, []],
  ['relevec/posterior', '_newton', once, []],
  ['relevec/solvers/evidence', '_ascent', once, []],
  ['relevec/solvers/kernel_prior', '_coordinate', once, []],
  ['relevec', 'cython_api', once, []],
]
foreach module : modules
  foreach suffix, flags : module[2]
    name = module[1] + suffix
    py.extension_module(
      name, 'src' / module[0] / module[1] + '.pyx',
      cython_args: ['--module-name', module[0].replace('/', '.') + '.' + name],
      c_args: flags,
      dependencies: module[3],
      limited_api: '3.14',
      subdir: module[0],
      install: true,
    )
  endforeach
endforeach

install_subdir('src/relevec', install_dir: py.get_install_dir())
