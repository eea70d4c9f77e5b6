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

static const char *replica_phrase(Arena *arena, const cJSON *result)
{
    const char *model = json_string_at(result, "setup.model", NULL);
    const char *gpu = json_string_at(result, "setup.gpu", NULL);
    const double bytes = json_number_at(result, "setup.kv_bytes", NAN);
    Text text = {.arena = arena};
    if (model != NULL) {
        text_add(&text, "%s%s", model, gpu != NULL ? " on " : "; ");
    }
    if (gpu != NULL) {
        text_add(&text, "%.0f x %s; ", json_number_at(result, "setup.gpus_per_replica", 1), gpu);
    }
    if (strcmp(json_string_at(result, "find", ""), "kv-blocks") != 0) {
        text_add(&text, "%s%s; ",
                 show_counted(arena, json_number_at(result, "setup.kv_blocks", NAN), "block"),
                 isnan(bytes) ? "" : text_format(arena, " (%s)", show_bytes(arena, bytes)));
    }
    text_add(&text, "engine %s, router %s", setting_at(arena, result, "engine", "vllm"),
             setting_at(arena, result, "router", "round-robin"));
    return text_string(&text);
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
    const bool is_sought = strcmp(json_string_at(result, "find", ""), "replicas") == 0;
    const char *count = show_count(arena, json_number_at(result, "setup.replicas", 1));
    page_item(page, BASIS_INDENT, "Replicas", "%s%s%s", is_sought ? "" : count,
              is_sought ? "each " : ", each ", replica_phrase(arena, result));
    page_item(page, BASIS_INDENT, "Timing", "%s",
              json_string_at(result, "setup.step_time.label", "-"));
}
