/* The sentences under a run's table. Declared in report.h. */
#include <math.h>
#include <string.h>

#include "analysis/common/bottleneck.h"
#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "analysis/studies/run/report.h"
#include "analysis/studies/run/roles_report.h"

enum {
    FINDING_INDENT = 12
};

typedef struct {
    const char *name; /* NULL if there is nothing to say */
    const char *evidence;
} Finding;

static Finding limit_of(Arena *arena, const cJSON *run)
{
    const Bottleneck bottleneck = bottleneck_read(run);
    return (Finding){bottleneck_name(arena, &bottleneck), bottleneck_evidence(arena, &bottleneck)};
}

static Finding tail_of(Arena *arena, const cJSON *run)
{
    return (Finding){json_string_at(run, "tail.source", NULL),
                     text_format(arena,
                                 "the slowest 5%% spent %s queued, %s in prefill, %s in decode",
                                 show_time(arena, json_number_at(run, "tail.queue_s", NAN)),
                                 show_time(arena, json_number_at(run, "tail.prefill_s", NAN)),
                                 show_time(arena, json_number_at(run, "tail.decode_s", NAN)))};
}

static Finding side_of(Arena *arena, const cJSON *run)
{
    return (Finding){roles_limiting_side(run), roles_evidence(arena, run)};
}

const char *run_limit_sentence(Arena *arena, const cJSON *run)
{
    const Bottleneck bottleneck = bottleneck_read(run);
    return bottleneck_sentence(arena, &bottleneck);
}

const char *overload_warning(Arena *arena, const char *policies)
{
    return text_format(
        arena,
        "The load is more than the fleet can serve (overloaded under %s): the queue "
        "was still growing when the last request arrived, so the percentiles only "
        "measure the trace's length. `kvsim capacity` finds the fleet, or the rate, that keeps up.",
        policies);
}

/* NULL if the fleet kept up under every policy. */
static const char *runs_overload_warning(Arena *arena, const cJSON *runs)
{
    Text policies = {.arena = arena};
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        if (run_is_overloaded(run)) {
            text_add(&policies, "%s%s", policies.length > 0 ? ", " : "", policy_name_of(run));
        }
    }
    return policies.length > 0 ? overload_warning(arena, policies.bytes) : NULL;
}

typedef Finding Finder(Arena *arena, const cJSON *run);

static bool all_agree(Arena *arena, const cJSON *runs, Finder *find)
{
    const char *first = find(arena, runs->child).name;
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        const char *name = find(arena, run).name;
        if (first == NULL || name == NULL || strcmp(name, first) != 0) {
            return false;
        }
    }
    return true;
}

/* Policies that all agree share one line, with the first one's figures. */
static void render_finding(Page *page, const cJSON *runs, const char *label, Finder *find)
{
    Arena *arena = page->arena;
    const cJSON *end = all_agree(arena, runs, find) ? runs->child->next : NULL;
    for (const cJSON *run = runs->child; run != end; run = run->next) {
        const Finding finding = find(arena, run);
        const char *under =
            runs->child->next != NULL ? text_format(arena, "under %s, ", policy_name_of(run)) : "";
        if (finding.name != NULL) {
            page_item(page, FINDING_INDENT, label, "%s: %s%s", finding.name, under,
                      finding.evidence);
            label = "";
        }
    }
}

void render_findings(Page *page, const cJSON *runs)
{
    if (runs == NULL || runs->child == NULL) {
        return;
    }
    render_finding(page, runs, "Limited by", limit_of);
    render_finding(page, runs, "Which side", side_of);
    render_finding(page, runs, "Tail from", tail_of);
    const char *overload = runs_overload_warning(page->arena, runs);
    if (overload != NULL) {
        page_gap(page);
        page_styled(page, STYLE_WARNING, "Warning: %s", overload);
    }
}
