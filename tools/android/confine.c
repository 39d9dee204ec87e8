/* confine PROGRAM ARGUMENT...: runs a program of this machine's architecture with no environment
 * and no input, and kills it on three calls that Android's filter for apps, Termux among them,
 * does not allow. Static glibc makes the first two as it starts, and OpenBLAS the third. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FORBID(call)                                 \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

int main(int count, char **arguments) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        FORBID(SYS_set_robust_list),
        FORBID(SYS_rseq),
        FORBID(SYS_mbind),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    char *no_environment[] = {NULL};
    if (count < 2) {
        fputs("usage: confine PROGRAM ARGUMENT...\n", stderr);
        return 2;
    }
    if (freopen("/dev/null", "r", stdin) && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execve(arguments[1], arguments + 1, no_environment);
    perror("confine");
    return 1;
}
