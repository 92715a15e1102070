project(
  'relevec', 'c', 'cython',
  meson_version: '>=1.3',
  # Below -O3 the kernel loops stay scalar.
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))

# Both flags are needed to vectorise exp and sqrt; neither changes a result.
add_project_arguments(
  cc.get_supported_arguments('-fno-trapping-math', '-fno-math-errno'), language: 'c',
)
checked = get_option('checked') ? 'True' : 'False'
add_project_arguments(
  '-I', meson.project_source_root() / 'src',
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
  ['relevec/linalg', '_project', once, []],
  ['relevec/linalg', '_cholesky', once, []],
  ['relevec/linalg', '_factor', once, []],
  ['relevec/kernels', '_formulas', instruction_sets, []],
  ['relevec/kernels', '_tiles', once, []],
  ['relevec/posterior', '_logistic', instruction_sets, []],
  ['relevec/posterior', '_newton', once, []],
  ['relevec/solvers', '_ascent', once, []],
  ['relevec/solvers', '_coordinate', once, []],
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
      limited_api: '3.11',
      subdir: module[0],
      install: true,
    )
  endforeach
endforeach

install_subdir('src/relevec', install_dir: py.get_install_dir())
