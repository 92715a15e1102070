# A task may raise only when its job asked to run serially.
ctypedef int (*Task)(void* context, Py_ssize_t index, int worker) except -1 nogil

cdef int team_size() noexcept nogil
cdef int run_tasks(Task task, void* context, Py_ssize_t n_tasks, double flops) except -1 nogil
cdef int check_interrupt() except -1 nogil
