/* The finding of a run. Declared in charts.h. */
#include <math.h>
#include <string.h>

#include "analysis/common/run_facts.h"
#include "analysis/render/html/chart.h"
#include "analysis/render/values.h"
#include "analysis/studies/run/charts.h"
#include "analysis/studies/run/report.h"

static const double NOTABLE_GAIN = 0.05;

static double ttft_of(const cJSON *run)
{
    return json_number_at(run, "ttft_s.p95", NAN);
}

/* A bound cannot be deployed, and a policy that serves fewer requests has an easier task. */
static bool is_a_rival(const cJSON *run, const cJSON *first)
{
    return !cJSON_IsTrue(json_at(run, "sees_future")) &&
           run_lost_requests(run) <= run_lost_requests(first);
}

static const cJSON *best_of(const cJSON *first)
{
    const cJSON *best = first;
    for (const cJSON *run = first->next; run != NULL; run = run->next) {
        if (is_a_rival(run, first) &&
            ttft_of(run) < fmin(ttft_of(best), (1 - NOTABLE_GAIN) * ttft_of(first))) {
            best = run;
        }
    }
    return best;
}

static void add_gain(Text *text, const cJSON *first, const cJSON *best)
{
    Arena *arena = text->arena;
    text_add(text, "%s cuts p95 TTFT by %.0f%% against %s, from %s to %s.", policy_name_of(best),
             fmin(99, 100 * (1 - ttft_of(best) / ttft_of(first))), policy_name_of(first),
             show_time(arena, ttft_of(first)), show_time(arena, ttft_of(best)));
    text_add(text, " Its p95 latency is %s against %s, with %s against %s.",
             show_time(arena, json_number_at(best, "latency_s.p95", NAN)),
             show_time(arena, json_number_at(first, "latency_s.p95", NAN)),
             show_counted(arena, json_number_at(best, "preemptions", NAN), "preemption"),
             show_count_at(arena, first, "preemptions"));
}

static void add_level(Text *text, const cJSON *first)
{
    Arena *arena = text->arena;
    if (isnan(ttft_of(first))) {
        text_add(text, "No request completed under %s.", policy_name_of(first));
        return;
    }
    text_add(
        text, "Under %s, p95 TTFT is %s at %s output tokens a second.", policy_name_of(first),
        show_time(arena, ttft_of(first)),
        show_number(arena, json_number_at(run_while_active(first), "output_tokens_per_s", NAN)));
    if (first->next != NULL) {
        text_add(text,
                 " No other policy that can be deployed cuts it by %.0f%% while serving as many "
                 "requests.",
                 100 * NOTABLE_GAIN);
    }
}

static bool misses_slo(const cJSON *run)
{
    return run_has_slo(run) && !run_meets_slo(run);
}

static bool all_miss_slo(const cJSON *run)
{
    while (run != NULL && misses_slo(run)) {
        run = run->next;
    }
    return run == NULL;
}

static void add_shortfalls(Text *text, const cJSON *first)
{
    Text missed = {.arena = text->arena};
    for (const cJSON *run = first; run != NULL; run = run->next) {
        if (misses_slo(run)) {
            text_add(&missed, "%s%s", missed.length > 0 ? ", " : "", policy_name_of(run));
        }
        if (run_lost_requests(run) > 0) {
            text_add(text, " Under %s, %s went unserved.", policy_name_of(run),
                     show_counted(text->arena, run_lost_requests(run), "request"));
        }
    }
    if (run_has_slo(first) && !all_miss_slo(first)) {
        text_add(text, " The SLO is %s%s.", missed.length > 0 ? "missed only under " : "met",
                 text_string(&missed));
    }
}

TableCell run_lead(Arena *arena, const cJSON *result)
{
    const cJSON *first = cJSON_GetArrayItem(json_at(result, "runs"), 0);
    if (first == NULL) {
        return (TableCell){.text = "This result has no runs."};
    }
    const cJSON *best = best_of(first);
    Text text = {.arena = arena};
    if (run_is_overloaded(best)) {
        text_add(&text, "The load is more than this fleet can serve. ");
    }
    if (all_miss_slo(first)) {
        text_add(&text, "This fleet misses the SLO%s. ",
                 first->next != NULL ? " under every policy" : "");
    }
    const Style style = text.length > 0               ? STYLE_BAD
                        : run_lost_requests(best) > 0 ? STYLE_WARNING
                                                      : STYLE_BOLD;
    if (best != first) {
        add_gain(&text, first, best);
    } else {
        add_level(&text, first);
    }
    add_shortfalls(&text, first);
    if (strcmp(json_string_at(best, "limited_by", "nothing"), "nothing") != 0) {
        text_add(&text, " Under %s the fleet is limited by %s.", policy_name_of(best),
                 run_limit_sentence(arena, best));
    }
    return (TableCell){.text = text_string(&text), .style = style};
}
