// Makes a native program fork itself for each case, before any of its own code has run.
// It is linked in or preloaded, and speaks to warm.py as zygote.py does.
//
// A contest program may well define its own `read` or `fork`, so those are reached by other names.

#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

extern pid_t __fork(void);
extern void *__libc_malloc(size_t);

// Removes the variable, so that neither the program nor its children see it.
static const char *take_variable(const char *prefix) {
    for (char **entry = __environ; entry && *entry; entry++) {
        if (strncmp(*entry, prefix, strlen(prefix)) == 0) {
            const char *value = *entry + strlen(prefix);
            while ((entry[0] = entry[1])) entry++;
            return value;
        }
    }
    return NULL;
}

// Returns the core to fork on, or -1 for any.
static int receive_ends(int control, int ends[3]) {
    int core;
    _Alignas(struct cmsghdr) char attached[CMSG_SPACE(3 * sizeof(int))];
    struct iovec body = {&core, sizeof core};
    struct msghdr request = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = attached, .msg_controllen = sizeof attached
    };
    if (syscall(SYS_recvmsg, control, &request, 0) <= 0 || request.msg_flags & MSG_CTRUNC) _Exit(0);
    memcpy(ends, CMSG_DATA(CMSG_FIRSTHDR(&request)), 3 * sizeof(int));
    return core;
}

static void run_on(const cpu_set_t *cores) {
    syscall(SYS_sched_setaffinity, 0, sizeof *cores, cores);
}

// `new char` is a common seed, since the heap starts at a random address.
static void shift_heap(void) {
    unsigned short draw = 0;
    syscall(SYS_getrandom, &draw, sizeof draw, 0);
    __libc_malloc(16 * (draw % 8000));  // a larger block would not come from the heap
}

static void become_case(int control, const int ends[3]) {
    int pid = syscall(SYS_getpid);
    syscall(SYS_setpgid, 0, 0);
    syscall(SYS_write, control, &pid, sizeof pid);
    syscall(SYS_close, control);
    for (int number = 0; number < 3; number++) {
        syscall(SYS_dup3, ends[number], number, 0);
        syscall(SYS_close, ends[number]);
    }
    shift_heap();
}

static void reap(int control, pid_t pid) {
    int status;
    struct rusage used;
    if (syscall(SYS_wait4, pid, &status, 0, &used) < 0) _Exit(1);
    double seconds = used.ru_utime.tv_sec + used.ru_stime.tv_sec;
    double microseconds = used.ru_utime.tv_usec + used.ru_stime.tv_usec;
    double ending[] = {status, seconds + microseconds / 1e6, used.ru_maxrss, used.ru_oublock};
    syscall(SYS_write, control, ending, sizeof ending);
}

// Only the forks return, unless the program was started in the plain way.
static void serve(void) {
    const char *descriptor = take_variable("ASYNCQUERY_ZYGOTE=");
    if (!descriptor) return;
    take_variable("LD_PRELOAD=");
    take_variable("LD_BIND_NOW=");
    static cpu_set_t all_cores, one_core;
    syscall(SYS_sched_getaffinity, 0, sizeof all_cores, &all_cores);
    for (int control = atoi(descriptor);;) {
        int ends[3], core = receive_ends(control, ends);
        int is_placed = core >= 0 && CPU_ISSET(core, &all_cores);
        if (is_placed) {
            CPU_SET(core, &one_core);
            run_on(&one_core);
        }
        pid_t pid = __fork();
        if (pid < 0) _Exit(1);
        if (pid == 0 && is_placed) run_on(&all_cores);
        if (pid == 0) return become_case(control, ends);
        for (int number = 0; number < 3; number++) syscall(SYS_close, ends[number]);
        reap(control, pid);
    }
}

// On a stack of its own, so that an uninitialised variable holds what it would in a fresh start.
__attribute__((constructor(101))) static void start(void) {
    static char stack[1 << 16];
    static ucontext_t theirs, ours;
    getcontext(&ours);
    ours.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    ours.uc_link = &theirs;
    makecontext(&ours, serve, 0);
    swapcontext(&theirs, &ours);
}
