#include "analysis/studies/size/report.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "models/gpu.h"
#include "sim/base/numbers.h"

enum {
    LABEL_COLUMNS = 16
};

static double number(const cJSON *result, const char *path)
{
    return json_number_at(result, path, NAN);
}

static const char *both_units(Arena *arena, double bytes)
{
    return text_format(arena, "%s (%s)", show_bytes_si(arena, bytes), show_bytes(arena, bytes));
}

static const char *show_parameters(Arena *arena, double count)
{
    return count < 1e9 ? text_format(arena, "%s million", show_number(arena, count / 1e6))
                       : text_format(arena, "%s billion", show_number(arena, count / 1e9));
}

static double gpu_count(const cJSON *split)
{
    return number(split, "tensor_parallel_size") * number(split, "pipeline_parallel_size") *
           json_number_at(split, "data_parallel_size", 1);
}

static const char *show_demand(Arena *arena, const cJSON *result, const char *count_key)
{
    return text_format(arena, "%s of %s", show_counted(arena, number(result, count_key), "request"),
                       show_counted(arena, number(result, "context"), "token"));
}

static double demand_bytes(const cJSON *result)
{
    return number(result, "kv_bytes_within_windows") + json_number_at(result, "state_bytes", 0);
}

static void render_verdict(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const char *model = json_string_at(result, "model", "");
    const char *gpu = json_string_at(result, "gpu", NULL);
    const char *place =
        gpu != NULL ? text_format(arena, "%g x %s", gpu_count(result), gpu) : "this pool";
    const char *lack = show_bytes(arena, number(result, "shortfall_bytes"));
    const char *demand = show_demand(arena, result, "concurrency");
    if (json_at(result, "fits") == NULL) {
        page_styled(page, STYLE_BOLD, "%s needs %s of KV cache for %s.", model,
                    both_units(arena, demand_bytes(result)), demand);
    } else if (cJSON_IsTrue(json_at(result, "fits"))) {
        page_styled(page, STYLE_GOOD, "%s fits on %s, with room for %s.", model, place,
                    show_demand(arena, result, "max_concurrency"));
    } else if (number(result, "kv_blocks") == 0) {
        page_styled(page, STYLE_BAD,
                    "%s does not fit on %s: each GPU is %s short before any KV cache, and %s short "
                    "for %s.",
                    model, place, show_bytes(arena, MAX(0, -number(result, "memory.kv_bytes"))),
                    lack, demand);
    } else if (cJSON_IsFalse(json_at(result, "passed"))) {
        page_styled(
            page, STYLE_BAD, "%s would refuse to start %s on %s: %s.",
            json_string_at(result, "engine", "vLLM"), model, place,
            json_string_at(result, "refusal", "one request of --max-model-len does not fit"));
    } else if (number(result, "context") > number(result, "max_model_len")) {
        page_styled(page, STYLE_WARNING, "%s starts on %s, but accepts no request of over %s.",
                    model, place, show_counted(arena, number(result, "max_model_len"), "token"));
    } else {
        page_styled(page, STYLE_WARNING,
                    "%s starts on %s, but the demand does not fit: each GPU is %s short for %s.",
                    model, place, lack, demand);
    }
    const char *remedies = json_string_at(result, "remedies", NULL);
    if (remedies != NULL) {
        page_line(page, "It would fit with %s.", remedies);
    }
}

static void render_memory(Page *page, const cJSON *result)
{
    static const struct {
        const char *label, *key, *moves_with;
        bool always;
    } pools[] = {
        {"device headroom", "headroom_bytes", "--gpu-memory-utilization", true},
        {"weights", "weight_bytes", "--quantization, --tensor-parallel-size", true},
        {"LoRA slots", "adapter_bytes", "--max-loras, --max-lora-rank", false},
        {"draft model", "draft_bytes", "--draft-model", false},
        {"activation reserve", "activation_bytes", "--max-num-seqs, --max-num-batched-tokens",
         true},
        {"runtime", "runtime_bytes", "--tensor-parallel-size", true},
        {"CUDA graphs", "cudagraph_bytes", "--engine, --max-num-seqs", true},
        {"recurrent states", "state_bytes", "--max-num-seqs", false},
        {"KV cache", "kv_bytes", "", true},
        {"total", "total_bytes", "", true},
    };
    const cJSON *memory = json_at(result, "memory");
    Table *table = table_create(page);
    table_align_left(table, 3);
    table_row(table, "%s",
              number(result, "pipeline_parallel_size") > 1 ? "the fullest GPU" : "each GPU");
    table_cell(table, "GiB");
    table_cell(table, "share");
    table_cell(table, "moves with");
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        const double bytes = number(memory, pools[i].key);
        if (pools[i].always || bytes > 0) {
            table_row(table, "%s", pools[i].label);
            table_cell(table, "%.2f", bytes / BYTES_PER_GIB);
            table_cell(table, "%.1f%%", 100 * bytes / number(memory, "total_bytes"));
            table_cell(table, "%s", pools[i].moves_with);
        }
    }
    table_finish(table);
    page_gap(page);
}

static void render_model(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const double parameters = number(result, "parameters");
    const double active = number(result, "active_parameters");
    const char *format = json_string_at(result, "quantization", "none");
    page_item(page, LABEL_COLUMNS, "Model", "%s parameters%s; %s",
              show_parameters(arena, parameters),
              active < 0.8 * parameters
                  ? text_format(arena, ", %s active", show_parameters(arena, active))
                  : "",
              json_string_at(result, "architecture", ""));
    page_item(page, LABEL_COLUMNS, "Weights", "%s in %s",
              both_units(arena, number(result, "weight_bytes")),
              strcmp(format, "none") != 0 ? format : json_string_at(result, "dtype", ""));
}

/* Such as "6 x window of 1,024 tokens, 1 x full". */
static const char *show_groups(Arena *arena, const cJSON *groups)
{
    Text text = {.arena = arena};
    int alike = 0;
    const cJSON *group = NULL;
    cJSON_ArrayForEach (group, groups) {
        const char *type = json_string_at(group, "type", "");
        const double span = json_number_at(group, "span_tokens", 0);
        alike++;
        if (strcmp(type, json_string_at(group->next, "type", "")) != 0 ||
            span != json_number_at(group->next, "span_tokens", 0)) {
            text_add(&text, "%s%d x %s%s%s", text.length > 0 ? ", " : "", alike, type,
                     span > 0 ? " of " : "", span > 0 ? show_counted(arena, span, "token") : "");
            alike = 0;
        }
    }
    return text_string(&text);
}

static void render_logged(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const char *engine = json_string_at(result, "engine", "");
    const double tokens = number(result, "logged.kv_cache_tokens");
    if (!(tokens > 0) || cJSON_IsFalse(json_at(result, "passed"))) {
        return;
    }
    if (strcmp(engine, "vLLM") != 0 || !(number(result, "max_model_len") > 0)) {
        page_item(page, LABEL_COLUMNS, "Start-up log", "a KV cache of %s",
                  show_counted(arena, tokens, "token"));
        return;
    }
    page_item(page, LABEL_COLUMNS, "Start-up log",
              "GPU KV cache size: %s tokens; maximum concurrency for %s tokens per request: %.2fx",
              show_count(arena, tokens), show_count(arena, number(result, "max_model_len")),
              number(result, "logged.max_concurrency"));
    const double held = number(result, "max_concurrency") / number(result, "data_parallel_size");
    const double logged = number(result, "logged.max_concurrency");
    if (number(result, "context") == number(result, "max_model_len") && fabs(held - logged) > 1) {
        page_item(page, LABEL_COLUMNS, "", "That figure is no limit. It %s.",
                  held > logged ? "charges every request for a whole prefill step"
                                : "leaves out the states that a long prefill keeps");
    }
}

static void render_kv(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const bool split = gpu_count(result) > 1;
    const double token_bytes = number(result, "kv_bytes_per_token");
    page_item(page, LABEL_COLUMNS, "KV per token", "%s bytes (%s) in %s%s",
              show_count(arena, token_bytes), show_bytes_si(arena, token_bytes),
              json_string_at(result, "kv_cache_dtype", ""),
              split ? text_format(arena, "; %s bytes on each GPU",
                                  show_count(arena, number(result, "kv_bytes_per_token_per_gpu")))
                    : "");
    const cJSON *groups = json_at(result, "kv_groups");
    if (cJSON_GetArraySize(groups) > 1 ||
        number(cJSON_GetArrayItem(groups, 0), "span_tokens") > 0) {
        page_item(page, LABEL_COLUMNS, "KV groups", "%s", show_groups(arena, groups));
    }
    page_item(page, LABEL_COLUMNS, "KV per block", "%s for %s%s",
              show_bytes(arena, number(result, "block_bytes")),
              show_counted(arena, number(result, "block_size"), "token"),
              split ? text_format(arena, "; %s on each GPU",
                                  show_bytes(arena, number(result, "block_bytes_per_gpu")))
                    : "");
    if (number(result, "state_bytes_per_request") > 0) {
        page_item(page, LABEL_COLUMNS, "Fixed state", "%s for each request, beside its KV",
                  both_units(arena, number(result, "state_bytes_per_request")));
    }
    const double unwindowed_bytes = number(result, "kv_bytes");
    page_item(page, LABEL_COLUMNS, "Demand", "%s for %s%s", both_units(arena, demand_bytes(result)),
              show_demand(arena, result, "concurrency"),
              number(result, "kv_bytes_within_windows") < unwindowed_bytes
                  ? text_format(arena, "; %s if local layers kept every token",
                                show_bytes_si(arena, unwindowed_bytes))
                  : "");
    if (number(result, "kv_blocks") >= 0) {
        page_item(page, LABEL_COLUMNS, "Pool", "%s, %s%s",
                  show_counted(arena, number(result, "kv_blocks"), "usable block"),
                  show_counted(arena, number(result, "kv_tokens"), "token"),
                  number(result, "data_parallel_size") > 1 ? ", on each data-parallel rank" : "");
        page_item(page, LABEL_COLUMNS, "Concurrency", "%s",
                  show_demand(arena, result, "max_concurrency"));
        render_logged(page, result);
    }
}

static const char *show_split(Arena *arena, const cJSON *split)
{
    static const char *const kinds[][2] = {{"data_parallel_size", "data"},
                                           {"pipeline_parallel_size", "pipeline"},
                                           {"decode_context_parallel_size", "decode context"}};
    Text text = {.arena = arena};
    text_add(&text, "tensor parallel %g", number(split, "tensor_parallel_size"));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (number(split, kinds[i][0]) > 1) {
            text_add(&text, ", %s parallel %g", kinds[i][1], number(split, kinds[i][0]));
        }
    }
    text_add(&text, "%s",
             cJSON_IsTrue(json_at(split, "enable_expert_parallel")) ? ", expert parallel" : "");
    return text_string(&text);
}

static void render_fewest(Page *page, const cJSON *result)
{
    const cJSON *fewest = json_at(result, "fewest_gpus");
    const cJSON *unpipelined = json_at(result, "fewest_gpus_without_pipelining");
    if (!cJSON_IsObject(fewest)) {
        page_item(page, LABEL_COLUMNS, "Fewest GPUs",
                  "no one replica holds this demand; spread it over several, or lower --context");
        return;
    }
    Arena *arena = page->arena;
    page_item(page, LABEL_COLUMNS, "Fewest GPUs", "%g for this demand: %s%s", gpu_count(fewest),
              show_split(arena, fewest),
              gpu_count(unpipelined) > gpu_count(fewest)
                  ? text_format(arena, "; %g with no pipeline: %s", gpu_count(unpipelined),
                                show_split(arena, unpipelined))
                  : "");
}

void size_render(Page *page, const cJSON *result)
{
    const bool has_gpu = json_at(result, "memory") != NULL;
    render_verdict(page, result);
    page_gap(page);
    if (has_gpu) {
        render_memory(page, result);
    }
    render_model(page, result);
    render_kv(page, result);
    if (has_gpu) {
        render_fewest(page, result);
    }
    page_notes(page, result);
}
