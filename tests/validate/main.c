/* Holds the simulator against real servers' measurements. Exits 1 if it misses a target. */
#include <stdio.h>
#include <unistd.h>

#include "tests/validate/validation.h"

static bool run_checks(Arena *arena, void *context, KvsimError *error)
{
    (void)error;
    Validation *validation = context;
    validation->arena = arena;
    puts("| check | target | result |\n|---|---|---|");
    check_memory(validation);
    check_timed_runs(validation);
    check_t4(validation);
    check_datasheet(validation);
    return true;
}

int main(int count, char **arguments)
{
    if (count != 3) {
        fputs("usage: validate DATA_FOLDER SCRATCH_FOLDER\n", stderr);
        return 2;
    }
    if (access(arguments[1], R_OK) != 0) {
        printf("Skipped: there are no measurements in %s. Set MEASURED_DATA.\n", arguments[1]);
        return 0;
    }
    Validation validation = {.data_folder = arguments[1], .scratch_folder = arguments[2]};
    KvsimError error;
    require(arena_run(run_checks, &validation, &error), &error);
    return validation.misses > 0;
}
