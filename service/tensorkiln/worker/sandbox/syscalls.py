"""The system calls that a child may make. Any other fails as if the kernel did not have it.

Left out on purpose: sockets and io_uring; tracing and reading other processes; links, modes, owners
and times, which Landlock does not guard; and leaving the process group by which a child is killed.
"""

import errno
import fcntl
import os
import signal
import termios

import pyseccomp
from pyseccomp import ALLOW, EQ, MASKED_EQ, Arg

_FILES = """
    access chdir close close_range dup dup2 dup3 faccessat faccessat2 fadvise64 fallocate fchdir
    fdatasync flock fstat fstatfs fsync ftruncate getcwd getdents getdents64 lseek lstat mkdir
    mkdirat newfstatat pread64 preadv pwrite64 pwritev read readlink readlinkat readv rename
    renameat renameat2 rmdir sendfile stat statfs statx umask unlink unlinkat write writev
"""
_MEMORY = "brk get_mempolicy madvise mbind membarrier mincore mmap mprotect mremap msync munmap"
_WAITING = """
    clock_getres clock_gettime clock_nanosleep epoll_create1 epoll_ctl epoll_pwait epoll_wait
    eventfd2 futex gettimeofday nanosleep pipe pipe2 poll ppoll pselect6 restart_syscall
    sched_yield select time wait4 waitid
"""
_ITSELF = """
    alarm arch_prctl execve exit exit_group fork getcpu getegid geteuid getgid getpgrp getpid
    getppid getpriority getrandom getrlimit getrusage gettid getuid memfd_create riscv_flush_icache
    rseq rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait
    sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getparam
    sched_getscheduler set_robust_list set_tid_address setitimer sigaltstack sysinfo times uname
    vfork
"""
_IOCTLS = (termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO, termios.FIONREAD, termios.TCGETS)
_FCNTLS = ("DUPFD", "DUPFD_CLOEXEC", "GETFD", "SETFD", "GETFL", "SETFL", "SETLK", "SETLKW")
_NEW_NAMESPACES = 0x7E020000
_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_GET_NAME = 1, 15, 16


class Filter:
    def __init__(self, signals_are_scoped: bool) -> None:
        """`signals_are_scoped` says that Landlock keeps signals among the child's own family."""
        self._signals_are_scoped = signals_are_scoped
        self._filter = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.ENOSYS))
        for name in f"{_FILES} {_MEMORY} {_WAITING} {_ITSELF}".split():
            self._allow(name)
        # Before Linux 6.2, Landlock lets a file that may only be read be opened with O_TRUNC.
        for name, flags in (("open", 1), ("openat", 2)):
            self._allow(name, Arg(flags, MASKED_EQ, os.O_TRUNC, 0))
            for mode in (os.O_WRONLY, os.O_RDWR):
                self._allow(name, Arg(flags, MASKED_EQ, os.O_ACCMODE, mode))
        self._allow("clone", Arg(0, MASKED_EQ, _NEW_NAMESPACES, 0))
        self._allow("prlimit64", Arg(0, EQ, 0))
        self._allow("prctl", Arg(0, EQ, _PR_SET_PDEATHSIG), Arg(1, EQ, signal.SIGKILL))
        for option in (_PR_SET_NAME, _PR_GET_NAME):
            self._allow("prctl", Arg(0, EQ, option))
        for request in _IOCTLS:
            self._allow("ioctl", Arg(1, EQ, request))
        for command in _FCNTLS:
            self._allow("fcntl", Arg(1, EQ, getattr(fcntl, f"F_{command}")))
        # It can name any process, and a thread that cannot be pinned does not start: do nothing.
        self._filter.add_rule(pyseccomp.ERRNO(0), "sched_setaffinity")

    def load(self) -> None:
        whom = [] if self._signals_are_scoped else [Arg(0, EQ, os.getpid())]
        for name in ("kill", "tgkill"):
            self._allow(name, *whom)
        self._filter.load()

    def _allow(self, name: str, *conditions: Arg) -> None:
        # An older libseccomp does not know the newest calls, and its libc does without them.
        if pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name) != -1:
            self._filter.add_rule(ALLOW, name, *conditions)
