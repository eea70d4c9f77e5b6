/* The sentences under a run's table. Declared in run.h. */
#include <math.h>
#include <string.h>

#include "analysis/report/run.h"
#include "analysis/report/units.h"
#include "sim/base/numbers.h"

enum {
    FINDING_INDENT = 12
};

static const struct {
    const char *limit, *name, *wait, *waited_for;
} limits[] = {
    {"kv_blocks", "KV blocks", "kv_blocks", "for free blocks"},
    {"gpu_time", "GPU time", "token_budget", "behind full steps"},
    {"max_num_seqs", "max_num_seqs", "max_num_seqs", "for a place in the batch"},
    {"token_budget", "the token budget", "token_budget", "for max_num_batched_tokens"},
    {"policy", "the policy's admission", "policy", "on the policy"},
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

const char *run_limit_sentence(Arena *arena, const cJSON *run)
{
    const char *limit = json_string_at(run, "limited_by", "");
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (strcmp(limits[i].limit, limit) == 0) {
            const double share = json_number_at(json_at(run, "wait_share"), limits[i].wait, NAN);
            return text_format(arena, "%s (requests waited %s %s of the time%s)", limits[i].name,
                               limits[i].waited_for, show_share(arena, share),
                               i == 0 ? pool_casualties(arena, run) : "");
        }
    }
    return "nothing (requests seldom had to wait)";
}

const char *run_tail_sentence(Arena *arena, const cJSON *run)
{
    const char *source = json_string_at(run, "tail.source", NULL);
    if (source == NULL) {
        return NULL;
    }
    return text_format(arena, "%s (the slowest 5%%: %s queueing, %s prefill, %s decode)", source,
                       show_time(arena, json_number_at(run, "tail.queue_s", NAN)),
                       show_time(arena, json_number_at(run, "tail.prefill_s", NAN)),
                       show_time(arena, json_number_at(run, "tail.decode_s", NAN)));
}

const char *runs_overload_warning(Arena *arena, const cJSON *runs)
{
    Text policies = {.arena = arena};
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        if (cJSON_IsTrue(json_at(run, "overloaded"))) {
            text_add(&policies, "%s%s", policies.length > 0 ? ", " : "",
                     json_string_at(run, "policy", "?"));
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

typedef const char *Sentence(Arena *arena, const cJSON *run);

/* Policies that all agree at `path` share the first one's sentence. */
static void render_finding(Page *page, const cJSON *runs, const char *label, const char *path,
                           Sentence *sentence_of)
{
    const cJSON *first = cJSON_GetArrayItem(runs, 0);
    bool agree = true;
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        agree =
            agree && strcmp(json_string_at(run, path, ""), json_string_at(first, path, "")) == 0;
    }
    cJSON_ArrayForEach (run, runs) {
        const char *sentence = sentence_of(page->arena, run);
        const char *policy = json_string_at(run, "policy", "?");
        if (sentence == NULL || (agree && run != first)) {
            continue;
        }
        if (first->next == NULL) {
            page_item(page, FINDING_INDENT, label, "%s", sentence);
        } else {
            page_item(page, FINDING_INDENT, label, "%s%s: %s", policy, agree ? " and the rest" : "",
                      sentence);
        }
        label = "";
    }
}

void render_findings(Page *page, const cJSON *runs)
{
    if (cJSON_GetArrayItem(runs, 0) == NULL) {
        return;
    }
    render_finding(page, runs, "Limited by", "limited_by", run_limit_sentence);
    render_finding(page, runs, "Tail from", "tail.source", run_tail_sentence);
    const char *overload = runs_overload_warning(page->arena, runs);
    if (overload != NULL) {
        page_gap(page);
        page_styled(page, STYLE_WARNING, "Warning: %s", overload);
    }
}
