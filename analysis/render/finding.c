#include "analysis/render/finding.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "scenarios/parse/files.h"

void render_finding_first(Page *page, const cJSON *result)
{
    page_styled(page, cJSON_IsFalse(json_at(result, "passed")) ? STYLE_BAD : STYLE_BOLD, "%s",
                json_string_at(result, "finding", "-"));
    page_gap(page);
}

/* What the study settled on wins over what it was given. */
static const char *setting_at(Arena *arena, const cJSON *result, const char *key, const char *usual)
{
    return json_string_at(result, text_format(arena, "settled.%s", key),
                          json_string_at(result, text_format(arena, "config.%s", key), usual));
}

/* `group` is the result's "setup", or the prefillers' within it. */
static void render_group(Page *page, const cJSON *result, const cJSON *group, const char *label)
{
    Arena *arena = page->arena;
    const char *model = json_string_at(group, "model", NULL);
    const char *gpu = json_string_at(group, "gpu", NULL);
    const char *sought = json_string_at(result, "find", "");
    const double bytes = json_number_at(group, "kv_bytes", NAN);
    const double ranks = json_number_at(group, "ranks_per_replica", 1);
    Text text = {.arena = arena};
    if (strcmp(sought, "replicas") != 0) {
        text_add(&text, "%s, ", show_count(arena, json_number_at(group, "replicas", 1)));
    }
    text_add(&text, "each ");
    if (model != NULL) {
        text_add(&text, "%s%s", model, gpu != NULL ? " on " : "; ");
    }
    if (gpu != NULL) {
        text_add(&text, "%.0f x %s; ", json_number_at(group, "gpus_per_replica", 1), gpu);
    }
    if (strcmp(sought, "kv-blocks") != 0) {
        text_add(&text, "%s%s%s; ",
                 ranks > 1 ? text_format(arena, "%.0f data-parallel ranks of ", ranks) : "",
                 show_counted(arena, json_number_at(group, "kv_blocks", NAN), "block"),
                 isnan(bytes) ? "" : text_format(arena, " (%s)", show_bytes(arena, bytes)));
    }
    text_add(&text, "engine %s, router %s", setting_at(arena, result, "engine", "vllm"),
             json_string_at(group, "router", setting_at(arena, result, "router", "round-robin")));
    page_item(page, BASIS_INDENT, label, "%s", text_string(&text));
}

void render_basis(Page *page, const cJSON *result, double requests)
{
    Arena *arena = page->arena;
    const char *trace = json_string_at(result, "config.trace", NULL);
    const char *name =
        trace == NULL || strcmp(trace, "-") == 0 ? "standard input" : path_base(trace);
    const bool generated = strcmp(json_string_at(result, "trace.format", ""), "workload") == 0;
    page_item(page, BASIS_INDENT, "Requests", "%s %s", show_count(arena, requests),
              generated ? "generated" : text_format(arena, "from %s", name));
    const cJSON *prefillers = json_at(result, "setup.prefill");
    if (prefillers != NULL) {
        render_group(page, result, prefillers, "Prefillers");
    }
    render_group(page, result, json_at(result, "setup"),
                 prefillers != NULL ? "Decoders" : "Replicas");
    page_item(page, BASIS_INDENT, "Timing", "%s",
              json_string_at(result, "setup.step_time.label", "-"));
}
