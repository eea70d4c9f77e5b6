#include "analysis/studies/run/roles_report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "analysis/render/columns.h"
#include "analysis/render/values.h"
#include "sim/base/numbers.h"

enum {
    WHOLE_RUN = -1,
    DECODERS, /* places in a run's "groups" */
    PREFILLERS
};

static const TableColumn STAGES[] = {
    {"Prefill queue, mean", "disaggregation.prefill_queue_s.mean", show_time},
    {"Prefill, mean", "disaggregation.prefill_s.mean", show_time},
    {"KV copy, mean", "disaggregation.copy_s.mean", show_time},
    {"Decode queue and first step, mean", "disaggregation.decode_queue_s.mean", show_time},
    {"KV copied", "disaggregation.copied_bytes", show_bytes},
    {"Requests prefilled on a decoder", "disaggregation.local_prefills", show_count},
};

static const TableColumn OF_EACH_ROLE[] = {
    {"GPU busy", "gpu_busy", show_share},
    {"block utilization, mean", "block_utilization.mean", show_share},
    {"block utilization, peak", "block_utilization.peak", show_share},
    {"preemptions", "preemptions", show_count},
    {"peak queue", "peak_waiting", show_count},
    {"link busy", "link_busy", show_share},
};

/* Results of 0.1.0 have neither ranks nor a router in their setup. */
static const char *describe_replicas(Arena *arena, const cJSON *result, const cJSON *setup)
{
    const double replicas = json_number_at(setup, "replicas", 1);
    const double ranks = json_number_at(setup, "ranks_per_replica", 1);
    const char *model = json_string_at(setup, "model", NULL);
    const char *gpu = json_string_at(setup, "gpu", NULL);
    Text text = {.arena = arena};
    text_add(&text, "%s", show_counted(arena, replicas, "replica"));
    if (model != NULL) {
        text_add(&text, " of %s", model);
    }
    if (gpu != NULL) {
        text_add(&text, "%s on %s x %s", replicas > 1 ? ", each" : "",
                 show_count_at(arena, setup, "gpus_per_replica"), gpu);
    }
    if (ranks > 1) {
        text_add(&text, ", as %s data-parallel ranks%s", show_count(arena, ranks),
                 cJSON_IsTrue(json_at(setup, "lockstep")) ? " in lockstep" : "");
    }
    text_add(&text, "; engine %s", json_string_at(result, "config.engine", "vllm"));
    if (replicas * ranks > 1) {
        text_add(&text, ", router %s",
                 json_string_at(setup, "router",
                                json_string_at(result, "config.router", "round-robin")));
    }
    return text_string(&text);
}

static const char *describe_pool(Arena *arena, const cJSON *setup)
{
    const double bytes = json_number_at(setup, "kv_bytes", NAN);
    const char *each = json_number_at(setup, "ranks_per_replica", 1) > 1 ? " per rank"
                       : json_number_at(setup, "replicas", 1) > 1        ? " per replica"
                                                                         : "";
    return text_format(arena, "%s blocks of %s token%s%s: %s%s tokens",
                       show_count_at(arena, setup, "kv_blocks"),
                       show_count_at(arena, setup, "block_size"),
                       json_number_at(setup, "block_size", 0) == 1 ? "" : "s", each,
                       isnan(bytes) ? "" : text_format(arena, "%s, ", show_bytes(arena, bytes)),
                       show_count_at(arena, setup, "kv_tokens"));
}

static const char *describe_rate(Arena *arena, double bytes_per_s)
{
    return isnan(bytes_per_s) ? "no limit"
                              : text_format(arena, "%s/s", show_bytes_si(arena, bytes_per_s));
}

static const char *describe_link(Arena *arena, const cJSON *transfer)
{
    const double time_s = json_number_at(transfer, "time_s", 0);
    const double send = json_number_at(transfer, "send_bytes_per_s", NAN);
    const double receive = json_number_at(transfer, "receive_bytes_per_s", NAN);
    if (isnan(send) && isnan(receive)) {
        return text_format(arena, "Every copy takes %s.", show_time(arena, time_s));
    }
    return text_format(arena, "%s out of each prefill engine and %s into each decode engine%s%s",
                       describe_rate(arena, send), describe_rate(arena, receive),
                       time_s > 0 ? ", after " : "", time_s > 0 ? show_time(arena, time_s) : "");
}

void roles_render_setup(Page *page, size_t indent, const cJSON *result)
{
    Arena *arena = page->arena;
    const cJSON *setup = json_at(result, "setup");
    const cJSON *prefill = json_at(setup, "prefill");
    if (prefill != NULL) {
        page_item(page, indent, "Prefillers", "%s", describe_replicas(arena, result, prefill));
        page_item(page, indent, "  KV pool", "%s", describe_pool(arena, prefill));
    }
    page_item(page, indent, prefill != NULL ? "Decoders" : "Fleet", "%s",
              describe_replicas(arena, result, setup));
    page_item(page, indent, prefill != NULL ? "  KV pool" : "KV pool", "%s",
              describe_pool(arena, setup));
    if (prefill != NULL) {
        page_item(page, indent, "KV link", "%s",
                  describe_link(arena, json_at(setup, "kv_transfer")));
    }
}

static double figure_of(const cJSON *run, int group, const char *path)
{
    return json_number_at(
        group == WHOLE_RUN ? run : cJSON_GetArrayItem(json_at(run, "groups"), group), path, NAN);
}

static void add_row(Page *page, Table *table, const cJSON *runs, int group,
                    const TableColumn *figure)
{
    static const char *const prefixes[] = {"", "Decoders: ", "Prefillers: "};
    table_row(table, "%s%s", prefixes[group + 1], figure->label);
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        table_cell(table, "%s", figure->show(page->arena, figure_of(run, group, figure->path)));
    }
}

void roles_render(Page *page, const cJSON *runs)
{
    if (json_at(cJSON_GetArrayItem(runs, 0), "disaggregation") == NULL) {
        return;
    }
    Table *table = table_create(page);
    table_row(table, "To the first token");
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        table_cell(table, "%10s", policy_name_of(run));
    }
    for (size_t i = 0; i < COUNT_OF(STAGES); i++) {
        add_row(page, table, runs, WHOLE_RUN, &STAGES[i]);
    }
    for (int group = PREFILLERS; group >= DECODERS; group--) {
        for (size_t i = 0; i < COUNT_OF(OF_EACH_ROLE); i++) {
            add_row(page, table, runs, group, &OF_EACH_ROLE[i]);
        }
    }
    table_finish(table);
    page_gap(page);
}

const char *roles_limiting_side(const cJSON *run)
{
    const char *side = json_string_at(run, "disaggregation.limiting_side", NULL);
    return side == NULL                    ? NULL
           : strcmp(side, "prefill") == 0  ? "the prefillers"
           : strcmp(side, "decode") == 0   ? "the decoders"
           : strcmp(side, "transfer") == 0 ? "the KV link"
                                           : "neither";
}

const char *roles_evidence(Arena *arena, const cJSON *run)
{
    return text_format(
        arena,
        "the mean request waited %s for a prefiller, %s for its copy and %s for its decoder; "
        "the decoders preempted %s, and the busier side's links were %s busy",
        show_time(arena, figure_of(run, WHOLE_RUN, "disaggregation.prefill_queue_s.mean")),
        show_time(arena, figure_of(run, WHOLE_RUN, "disaggregation.copy_s.mean")),
        show_time(arena, figure_of(run, WHOLE_RUN, "disaggregation.decode_queue_s.mean")),
        show_count(arena, figure_of(run, DECODERS, "preemptions")),
        show_share(arena, fmax(figure_of(run, PREFILLERS, "link_busy"),
                               figure_of(run, DECODERS, "link_busy"))));
}
