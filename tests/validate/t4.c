/* Long prompts on a T4, around the rate where it saturates. Calibrated on the example's three
 * points, and judged on the experiment's 13 headline runs, those three among them. */
#include <math.h>
#include <string.h>

#include "sim/base/quantiles.h"
#include "tests/validate/validation.h"

static const char EXAMPLE[] = "scenarios/examples/t4-long-context.json";
/* The load generator gave up on what was still open 30 s after its last arrival. */
#define GIVEN_UP_NS (750 * NS_PER_S)

typedef struct {
    Arena *arena;
    Sample *latencies_ns;
    double p95_s;
    const KvsimResult *result;
} Run;

static bool add_latency(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    (void)error;
    const Run *run = context;
    if (outcome->end == KVSIM_COMPLETED && outcome->finish_ns <= GIVEN_UP_NS) {
        sample_add(run->arena, run->latencies_ns, outcome->finish_ns - outcome->arrival_ns);
    }
    return true;
}

static Scenario *example(const Validation *validation, const char *options)
{
    KvsimError error;
    Scenario *scenario = scenario_create(validation->arena, options);
    require(scenario_load(scenario, EXAMPLE, &error), &error);
    return scenario;
}

static Run replay_row(const Validation *validation, const cJSON *row, const char *profile)
{
    Scenario *scenario = example(validation, "replay");
    set_option(scenario, "profile", profile);
    set_option(scenario, "rate", cell_text(row, "target_rate"));
    set_option(scenario, "max-num-seqs", cell_text(row, "max_num_seqs"));
    set_option(scenario, "max-num-batched-tokens", cell_text(row, "max_num_batched_tokens"));
    if (cell_number(row, "preallocated_vus") == cell_number(row, "max_vus")) {
        set_option(scenario, "max-concurrency", cell_text(row, "max_vus"));
    }
    Run run = {.arena = validation->arena, .latencies_ns = ARENA_NEW(validation->arena, Sample)};
    const KvsimObserver observer = {.context = &run, .request_ended = add_latency};
    run.result = replay_with(validation, scenario, &observer);
    run.p95_s = sample_quantile(validation->arena, run.latencies_ns, 0.95) / (double)NS_PER_S;
    return run;
}

/* The first headline run whose case and profile end so. */
static Run replay_named(const Validation *validation, const cJSON *rows, const char *profile,
                        const char *name, const char *settings)
{
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, rows) {
        if (cell_number(row, "headline") == 1 && strstr(cell_text(row, "case"), name) != NULL &&
            strstr(cell_text(row, "profile"), settings) != NULL) {
            break;
        }
    }
    return replay_row(validation, row, profile);
}

static void report_errors(Validation *validation, const cJSON *rows, const char *profile)
{
    const cJSON *row = NULL;
    double count = 0;
    double sum = 0;
    double worst = 0;
    cJSON_ArrayForEach (row, rows) {
        if (cell_number(row, "headline") == 1) {
            const double error = fabs(
                replay_row(validation, row, profile).p95_s / cell_number(row, "p95_latency_s") - 1);
            count++;
            sum += error;
            worst = MAX(worst, error);
        }
    }
    report(validation,
           text_format(validation->arena, "T4, calibrated on 3 of %g runs: p95 latency", count),
           "15% on average, 25% on each", sum / count <= 0.15 && worst <= 0.25,
           "%.1f%% on average, worst %.1f%%", 100 * sum / count, 100 * worst);
}

void check_t4(Validation *validation)
{
    const cJSON *rows = read_rows(validation, "measured/t4-long-context.csv");
    const char *profile = calibrate_on(validation, example(validation, CALIBRATE_OPTIONS));
    report_errors(validation, rows, profile);

    const int64_t below =
        replay_named(validation, rows, profile, "rate-110", "").result->peak_waiting;
    const int64_t at = replay_named(validation, rows, profile, "rate-115", "").result->peak_waiting;
    report(validation, "T4: longest queue at 1.10 and 1.15 requests a second",
           "starts at 1.15 (measured 0, 16)", below <= 1 && at > 1, "%lld, %lld", (long long)below,
           (long long)at);

    const double plain_s = replay_named(validation, rows, profile, "rate-120", "").p95_s;
    const double seqs_16_s = replay_named(validation, rows, profile, "rate-120", "seqs-16").p95_s;
    const double seqs_24_s = replay_named(validation, rows, profile, "rate-120", "seqs-24").p95_s;
    const double budget_s =
        replay_named(validation, rows, profile, "rate-120", "batched-16384").p95_s;
    report(validation, "T4 at 1.20: p95 as is, with 16 and 24 sequences, with a budget of 16,384",
           "none helps (measured 54, 76, 61, 56 s)",
           MIN(MIN(seqs_16_s, seqs_24_s), budget_s) >= 0.98 * plain_s, "%.0f, %.0f, %.0f, %.0f s",
           plain_s, seqs_16_s, seqs_24_s, budget_s);

    const Run capped = replay_named(validation, rows, profile, "admission-032", "");
    const double rejected = (double)capped.result->requests.rejected;
    report(validation, "T4 at 1.25 with 32 in flight: p95, rejected", "about 28 s, 59",
           fabs(capped.p95_s / 28 - 1) <= 0.1 && fabs(rejected / 59 - 1) <= 0.2, "%.1f s, %g",
           capped.p95_s, rejected);

    const cJSON *lightest = rows->child;
    while (cell_number(lightest, "headline") != 1) {
        lightest = lightest->next;
    }
    report(validation, "T4, datasheet only: p95 latency at 0.75 requests a second", NULL, true,
           "%+.0f%%",
           100 * (replay_row(validation, lightest, NULL).p95_s /
                      cell_number(lightest, "p95_latency_s") -
                  1));
}
