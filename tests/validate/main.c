/* Holds the simulator against real servers' measurements. Exits 1 if a figure is past its limit. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "scenarios/parse/words.h"
#include "tests/validate/datasheet.h"

#define ALL_CHECKS "memory,timed,t4,fleet,shipped,left-out,profiles,three-points"

/* Calibrating takes hundreds of replays, so even a whole run takes only some of the deployments. */
enum {
    DEPLOYMENT_STRIDE = 4,
    CALIBRATION_MAX_REQUESTS = 640,
    SAMPLE_STRIDE = 5,
    SAMPLE_MAX_REQUESTS = 2560
};

static bool wants(const Validation *validation, const char *check)
{
    return words_include(validation->checks, ',', check);
}

static void check_points(Validation *validation)
{
    const Points points = points_prepare(validation, points_read(validation, 1, INFINITY));
    if (wants(validation, "shipped")) {
        check_shipped_estimate(validation, &points);
    }
    if (wants(validation, "left-out")) {
        check_left_out(validation, &points);
    }
    if (wants(validation, "profiles")) {
        check_measured_profiles(validation, &points);
    }
}

static bool run_checks(Arena *arena, void *context, KvsimError *error)
{
    (void)error;
    Validation *validation = context;
    validation->arena = arena;
    puts("| check | limit | result |\n|---|---|---|");
    if (wants(validation, "memory")) {
        check_memory(validation);
    }
    if (wants(validation, "timed")) {
        check_timed_runs(validation);
    }
    if (wants(validation, "t4")) {
        check_t4(validation);
    }
    if (wants(validation, "fleet")) {
        check_fleets(validation);
    }
    if (wants(validation, "sample")) {
        const Points sample =
            points_prepare(validation, points_read(validation, SAMPLE_STRIDE, SAMPLE_MAX_REQUESTS));
        check_shipped_estimate(validation, &sample);
    }
    if (wants(validation, "shipped") || wants(validation, "left-out") ||
        wants(validation, "profiles")) {
        check_points(validation);
    }
    if (wants(validation, "three-points")) {
        const Points points = points_read(validation, 1, CALIBRATION_MAX_REQUESTS);
        check_three_points(validation, &points, DEPLOYMENT_STRIDE);
    }
    return true;
}

int main(int count, char **arguments)
{
    Validation validation = {.checks =
                                 count == 5 && *arguments[4] != '\0' ? arguments[4] : ALL_CHECKS};
    bool valid = count == 5;
    for (const char *name = validation.checks; valid && *name != '\0'; name += *name == ',') {
        char word[32];
        const int length = (int)strcspn(name, ",");
        snprintf(word, sizeof word, "%.*s", length, name);
        valid = words_include(ALL_CHECKS ",sample", ',', word);
        name += length;
    }
    if (!valid) {
        fputs("usage: validate DATA_FOLDER SCRATCH_FOLDER THREADS CHECKS\nCHECKS is empty for all, "
              "or some of " ALL_CHECKS ",sample\n",
              stderr);
        return 2;
    }
    if (access(arguments[1], R_OK) != 0) {
        printf("Skipped: there are no measurements in %s. Set MEASURED_DATA.\n", arguments[1]);
        return 0;
    }
    validation.data_folder = arguments[1];
    validation.scratch_folder = arguments[2];
    validation.threads = strtol(arguments[3], NULL, 10);
    KvsimError error;
    require(arena_run(run_checks, &validation, &error), &error);
    return validation.misses > 0;
}
