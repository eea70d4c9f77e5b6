#include "scenarios/fleet/slo.h"

#include <string.h>

#include "scenarios/parse/quantity.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

typedef struct {
    const char *name;
    OptionType type; /* a TIME is a distribution */
    bool at_least;
} SloMetric;

static const SloMetric metrics[] = {
    {"queue_delay_s", OPTION_TIME, false},
    {"ttft_s", OPTION_TIME, false},
    {"client_ttft_s", OPTION_TIME, false},
    {"tpot_s", OPTION_TIME, false},
    {"itl_s", OPTION_TIME, false},
    {"prefill_s", OPTION_TIME, false},
    {"decode_s", OPTION_TIME, false},
    {"latency_s", OPTION_TIME, false},
    {"preemptions", OPTION_INTEGER, false},
    {"prefix_hit_rate", OPTION_SHARE, true},
    {"output_tokens_per_s", OPTION_NUMBER, true},
};

static const char statistics[] = "mean|p50|p90|p95|p99|max";

static const SloMetric *find_metric(Arena *arena, const char *name, KvsimError *error)
{
    Nearest nearest = {.typed = name};
    Text listed = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        if (strcmp(metrics[i].name, name) == 0) {
            return &metrics[i];
        }
        nearest_offer(&nearest, metrics[i].name);
        text_add(&listed, "%s%s", i > 0 ? ", " : "", metrics[i].name);
    }
    error_set(error, KVSIM_BAD_INPUT, "'%.60s' is not one of %s%s", name, text_string(&listed),
              did_you_mean(arena, "", nearest.name));
    return NULL;
}

static bool parse_path(Arena *arena, Slo *slo, const SloMetric **metric, KvsimError *error)
{
    const char *dot = strchr(slo->path, '.');
    slo->metric = text_copy(arena, slo->path, strcspn(slo->path, "."));
    slo->statistic = dot != NULL ? dot + 1 : NULL;
    *metric = find_metric(arena, slo->metric, error);
    if (*metric == NULL) {
        return false;
    }
    if ((*metric)->type != OPTION_TIME) {
        return dot == NULL || FAIL(error, "%s is one figure, with no percentiles", slo->metric);
    }
    return (dot != NULL && words_include(statistics, '|', slo->statistic)) ||
           FAIL(error, "say which of mean, p50, p90, p95, p99 and max, as in %s.p95", slo->metric);
}

static bool parse_parts(Arena *arena, const char *text, Slo *slo, KvsimError *error)
{
    const char *sign = strpbrk(text, "<>");
    if (sign == NULL || sign[1] != '=') {
        return FAIL(error, "write it as 'ttft_s.p95<=2', with the quotes in a shell");
    }
    *slo = (Slo){.text = text, .path = trimmed_copy(arena, text, sign), .at_least = *sign == '>'};
    const SloMetric *metric = NULL;
    if (!parse_path(arena, slo, &metric, error) ||
        !quantity_parse(metric->type, sign + 2, &slo->limit, error)) {
        return false;
    }
    if (slo->at_least != metric->at_least) {
        return FAIL(error, "%s takes %s", slo->metric, metric->at_least ? ">=" : "<=");
    }
    const double max = metric->type == OPTION_SHARE ? 1 : ns_to_s(KVSIM_MAX_TIME_NS);
    return (slo->limit >= 0 && slo->limit <= max) ||
           FAIL(error, "the limit must be from 0 to %g", max);
}

bool slo_parse(Arena *arena, const char *text, Slo *slo, KvsimError *error)
{
    if (!parse_parts(arena, text, slo, error)) {
        error_prefix(error, "--slo '%.60s'", text);
        return false;
    }
    return true;
}

bool slos_read(Arena *arena, const Scenario *scenario, Slos *slos, KvsimError *error)
{
    *slos = (Slos){0};
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "slo", &count);
    for (size_t i = 0; i < count; i++) {
        Slo slo;
        if (!slo_parse(arena, items[i].text, &slo, error)) {
            return false;
        }
        VECTOR_PUSH(arena, slos, slo);
    }
    return true;
}

bool slo_is_met(const Slo *slo, double value)
{
    return slo->at_least ? value >= slo->limit : value <= slo->limit;
}

static int64_t loosest_ns(const Slos *slos, const char *metric)
{
    int64_t limit_ns = 0;
    for (size_t i = 0; i < slos->count; i++) {
        if (strcmp(slos->items[i].metric, metric) == 0) {
            limit_ns = MAX(limit_ns, MAX(1, s_to_ns(slos->items[i].limit))); /* 0 is no limit */
        }
    }
    return limit_ns;
}

KvsimSlo slos_per_request(const Slos *slos)
{
    return (KvsimSlo){.queue_delay_ns = loosest_ns(slos, "queue_delay_s"),
                      .ttft_ns = loosest_ns(slos, "ttft_s"),
                      .tpot_ns = loosest_ns(slos, "tpot_s"),
                      .latency_ns = loosest_ns(slos, "latency_s")};
}

int64_t slos_client_ttft_ns(const Slos *slos)
{
    return loosest_ns(slos, "client_ttft_s");
}
