/* Usage: measure ROUNDS COMMAND... [+ COMMAND...]...
 *
 * Runs the commands in turn, ROUNDS times over, so that a busy machine slows them alike. Prints a
 * line for each: its least CPU time and least elapsed time in seconds, and its peak memory in MiB.
 * Their output is discarded. */
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): for wait4() */

#include <fcntl.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_COMMANDS = 16
};

typedef struct {
    char **words;
    double cpu_s, elapsed_s, peak_mib;
} Measured;

static double clock_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

static bool run_once(Measured *command)
{
    if (command->words[0] == NULL) {
        return false;
    }
    const double start_s = clock_s();
    const pid_t child = fork();
    if (child == 0) {
        const int nowhere = open("/dev/null", O_WRONLY);
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
        execvp(command->words[0], command->words);
        _exit(127);
    }
    int status = 0;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0) {
        return false;
    }
    command->elapsed_s = fmin(command->elapsed_s, clock_s() - start_s);
    command->cpu_s = fmin(command->cpu_s, seconds(usage.ru_utime) + seconds(usage.ru_stime));
    command->peak_mib = fmax(command->peak_mib, (double)usage.ru_maxrss / 1024);
    return true;
}

static int report_failure(const Measured *command)
{
    fputs("measure: this failed:", stderr);
    for (char **word = command->words; *word != NULL; word++) {
        fprintf(stderr, " %s", *word);
    }
    fputc('\n', stderr);
    return 1;
}

int main(int argc, char **argv)
{
    Measured commands[MAX_COMMANDS];
    int count = 0;
    const long rounds = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    for (int i = 1; i + 1 < argc && count < MAX_COMMANDS; i++) {
        if (i == 1 || strcmp(argv[i], "+") == 0) {
            argv[i] = NULL;
            commands[count++] = (Measured){&argv[i + 1], INFINITY, INFINITY, 0};
        }
    }
    if (rounds < 1) {
        fputs("usage: measure ROUNDS COMMAND... [+ COMMAND...]...\n", stderr);
        return 2;
    }
    for (long round = 0; round < rounds; round++) {
        for (int i = 0; i < count; i++) {
            if (!run_once(&commands[i])) {
                return report_failure(&commands[i]);
            }
        }
    }
    for (int i = 0; i < count; i++) {
        printf("%.6f %.6f %.1f\n", commands[i].cpu_s, commands[i].elapsed_s, commands[i].peak_mib);
    }
    return 0;
}
