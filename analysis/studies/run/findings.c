/* The sentences under a run's table. Declared in run.h. */
#include <math.h>
#include <string.h>

#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "analysis/studies/run/report.h"
#include "sim/base/numbers.h"

enum {
    FINDING_INDENT = 12
};

static const double LITTLE_GPU_SLACK = 0.25;

typedef struct {
    const char *name; /* NULL if there is nothing to say */
    const char *evidence;
} Finding;

static const struct {
    const char *limit, *name, *wait, *waited_for;
} limits[] = {
    {"kv_blocks", "KV blocks", "kv_blocks", "for free blocks"},
    {"gpu_time", "GPU time", "token_budget", "behind full steps"},
    {"max_num_seqs", "max_num_seqs", "max_num_seqs", "for a place in the batch"},
    {"token_budget", "the token budget", "token_budget", "for max_num_batched_tokens"},
    {"policy", "KV blocks, as the policy rations them", "policy", "on the policy"},
    {"adapters", "max_loras", "adapter", "for an adapter"},
    {"transfers", "transfers from a lower tier", "transfer", "for blocks to load"},
};

static const char *pool_casualties(Arena *arena, const cJSON *run)
{
    const double preemptions = json_number_at(run, "preemptions", 0);
    const double unfit = json_number_at(run, "statuses.exceeds_pool", 0) +
                         json_number_at(run, "statuses.outgrew_pool", 0);
    Text text = {.arena = arena};
    if (preemptions > 0) {
        text_add(&text, "; %s", show_counted(arena, preemptions, "preemption"));
    }
    if (unfit > 0) {
        text_add(&text, "; %s could never fit", show_counted(arena, unfit, "request"));
    }
    return text_string(&text);
}

static Finding door_finding(Arena *arena, const cJSON *run)
{
    double attempts = json_number_at(run, "statuses.no_replica", 0);
    const cJSON *causes = json_at(run, "front_door.refusals");
    const cJSON *cause = NULL;
    cJSON_ArrayForEach (cause, causes) {
        attempts += cause->valuedouble;
    }
    return (Finding){"the front door", text_format(arena, "it turned away %s",
                                                   show_counted(arena, attempts, "attempt"))};
}

static Finding limit_of(Arena *arena, const cJSON *run)
{
    const char *limit = json_string_at(run, "limited_by", "");
    const double slack = json_number_at(run, "gpu_slack", 1);
    if (strcmp(limit, "front_door") == 0) {
        return door_finding(arena, run);
    }
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (strcmp(limits[i].limit, limit) != 0) {
            continue;
        }
        const double share = json_number_at(json_at(run, "wait_share"), limits[i].wait, NAN);
        Finding finding = {
            limits[i].name,
            text_format(arena, "requests waited %s %s of the time%s", limits[i].waited_for,
                        show_share(arena, share),
                        strcmp(limit, "kv_blocks") == 0 ? pool_casualties(arena, run) : "")};
        if (slack < LITTLE_GPU_SLACK && strcmp(limit, "gpu_time") != 0) {
            finding.name = text_format(arena, "%s, and GPU time", finding.name);
            finding.evidence = text_format(arena,
                                           "%s; larger batches could free at most %s of the "
                                           "GPU's time",
                                           finding.evidence, show_share(arena, slack));
        }
        return finding;
    }
    return (Finding){"nothing", "requests seldom had to wait"};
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

const char *run_limit_sentence(Arena *arena, const cJSON *run)
{
    const Finding finding = limit_of(arena, run);
    return text_format(arena, "%s: %s", finding.name, finding.evidence);
}

const char *runs_overload_warning(Arena *arena, const cJSON *runs)
{
    Text policies = {.arena = arena};
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        if (run_is_overloaded(run)) {
            text_add(&policies, "%s%s", policies.length > 0 ? ", " : "", policy_name_of(run));
        }
    }
    if (policies.length == 0) {
        return NULL;
    }
    return text_format(arena,
                       "The load is more than the fleet can serve (overloaded under %s): the queue "
                       "was still growing when the last request arrived, so the percentiles only "
                       "measure the trace's length. Add --replicas, or lower --rate-scale.",
                       policies.bytes);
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
    render_finding(page, runs, "Tail from", tail_of);
    const char *overload = runs_overload_warning(page->arena, runs);
    if (overload != NULL) {
        page_gap(page);
        page_styled(page, STYLE_WARNING, "Warning: %s", overload);
    }
}
