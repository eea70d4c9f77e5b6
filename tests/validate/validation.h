/* What the checks of `make validate` share. A check prints rows of one Markdown table. A step that
 * cannot be done at all ends the program, so nothing here returns an error. */
#ifndef TESTS_VALIDATE_VALIDATION_H
#define TESTS_VALIDATE_VALIDATION_H

#include <stdio.h>

#include "analysis/studies/calibration/evidence.h"
#include "analysis/studies/calibration/studies.h"
#include "sim/base/text.h"

typedef struct {
    Arena *arena;
    const char *data_folder, *scratch_folder;
    const char *checks; /* names between commas */
    int64_t threads;
    int misses;
} Validation;

/* The runs that were timed request by request. */
typedef struct {
    const char *label, *family, *gpu, *file;
    const char *settings; /* scenario keys */
    int requests;
    bool strict; /* all its means and p95s are judged, not only the mean latency */
} TimedRun;

enum {
    TIMED_RUNS = 6
};
extern const TimedRun timed_runs[TIMED_RUNS];

/* A row with a target; it counts as a miss unless `met`. A NULL target only states a figure. */
void report(Validation *validation, const char *check, const char *target, bool met,
            const char *format, ...) PRINTF_LIKE(5, 6);
_Noreturn void fail_with(const KvsimError *error);

static inline void require(bool succeeded, const KvsimError *error)
{
    if (!succeeded) {
        fail_with(error);
    }
}

/* The rows of a CSV file of the data, as an array of objects of strings. Columns after a quoted
 * cell are left out. */
const cJSON *read_rows(const Validation *validation, const char *name);
const char *cell_text(const cJSON *row, const char *column);
bool cell_is(const cJSON *row, const char *column, const char *text);
double cell_number(const cJSON *row, const char *column);

/* A scenario from the members of a JSON object, whose paths are within the data. */
Scenario *make_scenario(const Validation *validation, const char *options, const char *format, ...)
    PRINTF_LIKE(3, 4);
const char *timed_run_members(Arena *arena, const TimedRun *run);
Scenario *timed_run_scenario(const Validation *validation, const char *options,
                             const TimedRun *run);
void set_option(Scenario *scenario, const char *name, const char *value);
const cJSON *run_study_on(const Validation *validation, StudyFunction *study, Scenario *scenario);
/* The path of a profile that is calibrated on the scenario. */
const char *calibrate_on(const Validation *validation, Scenario *scenario);
/* Under the plan's first policy. */
const KvsimResult *replay_with(const Validation *validation, const Scenario *scenario,
                               const KvsimObserver *observer);
/* One column of a figure in a result of `validate`: "observed", "simulated" or "error". */
double figure_of(const cJSON *result, const char *figure, const char *column);
/* Sorts the values. NaN if there are none. */
double quantile_of(double *values, size_t count, double share);
/* A new file in the scratch folder. */
FILE *open_output(const Validation *validation, const char *name);

void check_memory(Validation *validation);
void check_timed_runs(Validation *validation);
void check_fleets(Validation *validation);
void check_t4(Validation *validation);

#endif
