#include "analysis/common/metrics.h"

#include <math.h>
#include <string.h>

#include "scenarios/parse/words.h"
#include "sim/base/text.h"

enum {
    GATED = METRIC_GATED,
    HIGHER = METRIC_HIGHER_IS_BETTER
};

/* Tails rest on fewer requests than the middle does, so they get more room. */
/* clang-format off */
#define TIMES(name, floor_s, mean, p50, p95, p99)                                                  \
    {name ".mean", OPTION_TIME, mean, {0.05, floor_s}},                                            \
    {name ".p50", OPTION_TIME, p50, {0.05, floor_s}},                                              \
    {name ".p90", OPTION_TIME, 0, {0.05, floor_s}},                                                \
    {name ".p95", OPTION_TIME, p95, {0.05, floor_s}},                                              \
    {name ".p99", OPTION_TIME, p99, {0.1, floor_s}},                                               \
    {name ".max", OPTION_TIME, 0, {0.25, floor_s}}
/* clang-format on */

static const Metric metrics[] = {
    {"requests.rejected", OPTION_INTEGER, GATED | METRIC_LOSS, {0, 0}},
    {"requests.timed_out", OPTION_INTEGER, GATED | METRIC_LOSS, {0, 0}},
    {"requests.completed", OPTION_INTEGER, HIGHER, {0, 0}},
    {"requests.retried", OPTION_INTEGER, 0, {0.1, 5}},
    {"prefix_hit_rate", OPTION_SHARE, GATED | HIGHER, {0.02, 0.001}},
    {"output_tokens_per_s", OPTION_NUMBER, GATED | HIGHER, {0.02, 0}},
    {"goodput_per_s", OPTION_NUMBER, GATED | HIGHER, {0.02, 0}},
    {"preemptions", OPTION_INTEGER, GATED, {0.1, 5}},
    {"recomputed_tokens", OPTION_INTEGER, GATED, {0.1, 10000}},
    {"reprefilled_tokens", OPTION_INTEGER, GATED, {0.1, 10000}},
    {"evictions", OPTION_INTEGER, GATED, {0.1, 100}},
    {"peak_waiting", OPTION_INTEGER, 0, {0.25, 5}},
    {"cost.per_million_output_tokens", OPTION_NUMBER, GATED, {0.02, 0}},
    {"gpu_hours", OPTION_NUMBER, 0, {0.02, 0}},
    TIMES("queue_delay_s", 0.005, GATED, 0, GATED, 0),
    TIMES("ttft_s", 0.001, GATED, GATED, GATED, GATED),
    TIMES("client_ttft_s", 0.001, 0, 0, 0, 0),
    TIMES("tpot_s", 0.0001, 0, GATED, GATED, GATED),
    TIMES("itl_s", 0.0001, 0, 0, 0, GATED),
    TIMES("prefill_s", 0.001, 0, 0, 0, 0),
    TIMES("decode_s", 0.001, 0, 0, 0, 0),
    TIMES("latency_s", 0.001, 0, GATED, GATED, GATED),
};

const Metric *metrics_all(size_t *count)
{
    *count = COUNT_OF(metrics);
    return metrics;
}

static const Metric *metric_at(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        if (strcmp(metrics[i].path, path) == 0) {
            return &metrics[i];
        }
    }
    return NULL;
}

const Metric *metric_find(Arena *arena, const char *path, KvsimError *error)
{
    const Metric *metric = metric_at(path);
    if (metric != NULL) {
        return metric;
    }
    Nearest nearest = {.typed = path};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        nearest_offer(&nearest, metrics[i].path);
    }
    error_set(error, KVSIM_BAD_INPUT, "'%.60s' is no metric with a better and a worse direction%s",
              path,
              nearest.name != NULL ? did_you_mean(arena, "", nearest.name)
                                   : "; try ttft_s.p95, prefix_hit_rate or requests.rejected");
    return NULL;
}

/* A mean over repeats need not be whole. */
static const char *show_tally(Arena *arena, double count)
{
    return count == trunc(count) ? show_count(arena, count) : show_number(arena, count);
}

ShowFunction *metric_shower(const char *path)
{
    const Metric *metric = metric_at(path);
    switch (metric != NULL ? metric->type : OPTION_NUMBER) {
    case OPTION_TIME:
        return show_time;
    case OPTION_SHARE:
        return show_share;
    case OPTION_INTEGER:
        return show_tally;
    default:
        return show_number;
    }
}

const char *metric_title(Arena *arena, const char *path)
{
    static const char *const titles[][2] = {
        {"ttft_s.", "TTFT"},
        {"client_ttft_s.", "client TTFT"},
        {"tpot_s.", "TPOT"},
        {"itl_s.", "ITL"},
        {"latency_s.", "latency"},
        {"queue_delay_s.", "queue delay"},
        {"prefill_s.", "prefill time"},
        {"decode_s.", "decode time"},
        {"prefix_hit_rate", "prefix hit rate"},
        {"output_tokens_per_s", "output tokens a second"},
        {"goodput_per_s", "goodput"},
        {"recomputed_tokens", "recomputed tokens"},
        {"reprefilled_tokens", "tokens prefilled again"},
        {"peak_waiting", "peak queue length"},
        {"gpu_hours", "GPU-hours"},
        {"cost.per_million_output_tokens", "cost of a million output tokens"},
        {"requests.rejected", "rejected requests"},
        {"requests.timed_out", "timed-out requests"},
        {"requests.completed", "completed requests"},
        {"requests.retried", "retries"}};
    for (size_t i = 0; i < COUNT_OF(titles); i++) {
        const size_t length = strlen(titles[i][0]);
        if (strncmp(path, titles[i][0], length) == 0) {
            const char *statistic = path + length;
            return text_format(arena, "%s%s%s", statistic, *statistic != '\0' ? " " : "",
                               titles[i][1]);
        }
    }
    return path;
}
