/* What one search asks. Declared in answer.h. */
#include <math.h>

#include "analysis/common/units.h"
#include "analysis/studies/capacity/answer.h"
#include "sim/base/text.h"

enum {
    MIN_WINDOWS = 8,
    /* A shorter replay is always finished, since its figures are worth more than the time. */
    LONG_REPLAY_REQUESTS = 20000
};

double rate_scale_of(const Scenario *scenario)
{
    const double scale = scenario_number(scenario, "rate-scale");
    return scale > 0 ? scale : 1;
}

/* In the trace's own time. */
static double default_window_s(double active_s)
{
    static const double usual_s[] = {3600, 900, 300, 60, 10};
    size_t i = 0;
    while (i + 1 < COUNT_OF(usual_s) && active_s < MIN_WINDOWS * usual_s[i]) {
        i++;
    }
    return usual_s[i];
}

static bool measure_reuse(Arena *arena, Question *question, KvsimError *error)
{
    const Plan *plan = question->plan;
    for (size_t i = 0; i < plan->slos.count; i++) {
        if (slo_miss_kind(&plan->slos.items[i]) == MISSED_HIT_RATE &&
            traffic_facts(plan->traffic)->clients == 0) {
            const KvsimSource source = traffic_timed_source(arena, plan->traffic);
            return lru_curve_measure(arena, &source, plan->config.engine.block_size,
                                     &question->reuse, error);
        }
    }
    return true;
}

bool question_create(Arena *arena, const SearchAxis *axis, const Scenario *scenario,
                     const Plan *plan, Question *question, KvsimError *error)
{
    *question = (Question){.axis = axis,
                           .scenario = scenario,
                           .plan = plan,
                           .demands_windows = scenario_has(scenario, "slo-window"),
                           .policy = plan->config.policy,
                           .step_factor = 1,
                           .measures_floor = true};
    if (!arrival_span(arena, plan->traffic, &question->span, error) ||
        !measure_reuse(arena, question, error)) {
        return false;
    }
    const double scale = rate_scale_of(scenario);
    const double active_s = ns_to_s(arrival_span_active_ns(&question->span));
    question->window_s =
        scenario_number_or(scenario, "slo-window", default_window_s(active_s * scale)) / scale;
    question->effort = question_is_long(question) ? SEARCH_CAREFUL : SEARCH_THOROUGH;
    return active_s > 0 || axis->kind != FIND_RATE_SCALE ||
           FAIL(error, "the requests all arrive at once, so there is no rate to scale; spread "
                       "them with --rate, or use --find clients");
}

bool question_is_long(const Question *question)
{
    return question->span.requests >= LONG_REPLAY_REQUESTS;
}

double question_requests_per_s(const Question *question, const Point *point)
{
    const ArrivalSpan *span = &question->span;
    if (arrival_span_active_ns(span) == 0 || traffic_facts(question->plan->traffic)->clients > 0) {
        return NAN;
    }
    const double gaps = (double)span->requests - 1 - (double)span->idle.count;
    const double speed_up = question->axis->kind == FIND_RATE_SCALE
                                ? point->value / rate_scale_of(question->scenario)
                                : 1;
    return gaps / ns_to_s(arrival_span_active_ns(span)) * speed_up;
}

const char *question_window_phrase(Arena *arena, const Question *question,
                                   const WorstWindow *window)
{
    const double scale = rate_scale_of(question->scenario);
    const double start_s = window->start_s * scale;
    const char *length = show_time(arena, question->window_s * scale);
    return start_s > 0 ? text_format(arena, "the %s that start %s into the trace", length,
                                     show_time(arena, start_s))
                       : text_format(arena, "the first %s", length);
}

const char *question_point_phrase(Arena *arena, const Question *question, const Point *point)
{
    return question->axis->kind == FIND_REPLICAS
               ? fleet_size_phrase(arena, (FleetSize){(int64_t)point->value, point->prefillers})
               : search_axis_phrase(arena, question->axis, point->value);
}

bool point_is_better(const SearchAxis *axis, const Point *point, const Point *other)
{
    if (point == NULL || other == NULL) {
        return point != NULL;
    }
    if (axis->kind == FIND_REPLICAS) {
        return point->gpus < other->gpus;
    }
    return axis->more_is_harder ? point->value > other->value : point->value < other->value;
}
