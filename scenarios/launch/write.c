#include "scenarios/launch/write.h"

#include <string.h>

#include "scenarios/hardware/engine.h"
#include "scenarios/launch/sglang_flags.h"
#include "scenarios/launch/vllm_flags.h"
#include "scenarios/parse/files.h"
#include "scenarios/parse/shell_words.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

typedef struct {
    Arena *arena;
    const ReplicaGroup *group;
    const Scenario *scenario;
    Text text;
} LineWriter;

static void add_word(LineWriter *line, const char *word)
{
    text_add(&line->text, " %s", shell_quoted(line->arena, word));
}

static void add_flag(LineWriter *line, const char *flag, const char *value)
{
    text_add(&line->text, " --%s", flag);
    if (value != NULL) {
        add_word(line, value);
    }
}

static void add_number(LineWriter *line, const char *flag, double value)
{
    add_flag(line, flag, text_format(line->arena, "%.15g", value));
}

static void add_switch(LineWriter *line, const char *flag, bool on)
{
    if (on) {
        add_flag(line, flag, NULL);
    }
}

static void add_json(LineWriter *line, const char *flag, const cJSON *value)
{
    add_flag(line, flag, json_print(line->arena, value, false));
}

/* A file stands for its checkpoint's folder. A catalogue name stands for its model on the Hub. */
static const char *model_name(Arena *arena, const char *given, const Llm *llm)
{
    if (given != NULL && given[0] == '/') {
        return strcmp(path_base(given), "config.json") == 0 ? path_folder(arena, given) : given;
    }
    if (given != NULL && strchr(given, '/') != NULL) {
        return given;
    }
    return llm == NULL ? "MODEL" : llm->hub_name != NULL ? llm->hub_name : llm->name;
}

static const char *model_of(const LineWriter *line)
{
    return model_name(line->arena, scenario_text(line->scenario, "model"),
                      line->group->hardware->deployment.llm);
}

/* The limits are always written, as their defaults change from one version to the next. */
static bool is_worth_writing(const LineWriter *line, const Option *option)
{
    const Scenario *scenario = line->scenario;
    if (words_include("max-num-seqs max-num-batched-tokens", ' ', option->name)) {
        return true;
    }
    if (strcmp(option->name, "gpu-memory-utilization") == 0) {
        return scenario_has(scenario, option->name) && !hardware_pool_is_set(scenario);
    }
    if (option->type == OPTION_BOOL && !scenario_bool(scenario, option->name) &&
        strcmp(option->name, "disable-hybrid-kv-cache-manager") == 0) {
        return scenario_set_by_user(scenario, option->name) && line->group->config->vllm_0_19;
    }
    if (words_include("enable-prefix-caching async-scheduling block-size", ' ', option->name)) {
        return scenario_set_by_user(scenario, option->name); /* their defaults depend on much */
    }
    return scenario_given(scenario, option->name) &&
           (!(option_is_numeric(option) || option->type == OPTION_BOOL) ||
            scenario_number(scenario, option->name) == 0 ||
            engine_default_is_changed(line->arena, scenario, option->name));
}

/* `flag` is the engine's name for the option. */
static void add_option(LineWriter *line, const char *flag, const char *name)
{
    const Option *option = option_find(name);
    const Scenario *scenario = line->scenario;
    if (option == NULL || !is_worth_writing(line, option)) {
        return;
    }
    const char *text = scenario_text(scenario, name);
    const double number = scenario_number(scenario, name);
    if (option->type == OPTION_BOOL) {
        add_switch(line, flag, number != 0);
        add_switch(
            line, text_format(line->arena, "no-%s", flag),
            number == 0 && line->group->config->scheduler == KVSIM_SCHEDULER_VLLM &&
                words_include("enable-prefix-caching enable-chunked-prefill async-scheduling "
                              "scheduler-reserve-full-isl disable-hybrid-kv-cache-manager",
                              ' ', name));
    } else if (option->type == OPTION_JSON) {
        add_json(line, flag, scenario_json(scenario, name));
    } else if (!option_is_numeric(option) ||
               (option->choices != NULL && words_include(option->choices, '|', text))) {
        add_flag(line, flag, text);
    } else {
        add_number(line, flag, strcmp(name, "swap-space") == 0 ? number / BYTES_PER_GIB : number);
    }
}

static void add_options(LineWriter *line, const char *names)
{
    size_t count = 0;
    char **name = text_split(line->arena, names, ' ', &count);
    for (size_t i = 0; i < count; i++) {
        add_option(line, name[i], name[i]);
    }
}

/* The first tier, if it is one rank's host memory; or NULL. */
static const KvsimTier *host_tier(const LineWriter *line)
{
    const char *tier = scenario_text(line->scenario, "tier");
    const KvsimTier *first = &line->group->config->tiers[0];
    return tier != NULL && text_starts_with(tier, "dram:") && !first->fleet_wide &&
                   first->capacity_bytes > 0
               ? first
               : NULL;
}

/* ---- vLLM ---- */

static void add_vllm_speculation(LineWriter *line)
{
    const KvsimEngine *engine = &line->group->config->engine;
    const Hardware *hardware = line->group->hardware;
    if (engine->num_speculative_tokens == 0) {
        return;
    }
    Arena *arena = line->arena;
    const Llm *llm = hardware->deployment.llm;
    const char *method = hardware->draft.llm != NULL            ? "draft_model"
                         : engine->lookahead_tokens == 0        ? "ngram"
                         : llm != NULL && llm->draft_layers > 0 ? "mtp"
                                                                : "eagle3";
    cJSON *config = json_object(arena);
    json_add_string(arena, config, "method", method);
    if (hardware->draft.llm != NULL) {
        json_add_string(
            arena, config, "model",
            model_name(arena, scenario_text(line->scenario, "draft-model"), hardware->draft.llm));
    } else if (strcmp(method, "eagle3") == 0) {
        json_add_string(arena, config, "model", "EAGLE_MODEL");
    }
    json_add_integer(arena, config, "num_speculative_tokens", engine->num_speculative_tokens);
    add_json(line, "speculative-config", config);
}

static cJSON *add_connector(Arena *arena, cJSON *connector, const char *name, const char *role)
{
    json_add_string(arena, connector, "kv_connector", name);
    json_add_string(arena, connector, "kv_role", role);
    return connector;
}

static void add_vllm_connectors(LineWriter *line)
{
    Arena *arena = line->arena;
    const KvsimTier *tier = host_tier(line);
    const char *role = line->group->role == KVSIM_ROLE_PREFILL ? "kv_producer" : "kv_consumer";
    if (line->group->role == KVSIM_ROLE_BOTH) {
        if (tier != NULL) {
            add_number(line, "kv-offloading-size", (double)tier->capacity_bytes / BYTES_PER_GIB);
        }
        return;
    }
    cJSON *config = json_object(arena);
    if (tier == NULL) {
        add_json(line, "kv-transfer-config", add_connector(arena, config, "NixlConnector", role));
        return;
    }
    add_connector(arena, config, "MultiConnector", "kv_both");
    cJSON *both = json_add_array(arena, json_add_object(arena, config, "kv_connector_extra_config"),
                                 "connectors");
    add_connector(arena, json_add_object(arena, both, NULL), "NixlConnector", role);
    cJSON *offload =
        add_connector(arena, json_add_object(arena, both, NULL), "OffloadingConnector", "kv_both");
    json_add_integer(arena, json_add_object(arena, offload, "kv_connector_extra_config"),
                     "cpu_bytes_to_use", tier->capacity_bytes);
    add_json(line, "kv-transfer-config", config);
}

static void write_vllm(LineWriter *line)
{
    const Scenario *scenario = line->scenario;
    text_add(&line->text, "%svllm serve",
             scenario_is(scenario, "engine", "vllm-v0") ? "VLLM_USE_V1=0 " : "");
    add_word(line, model_of(line));
    add_options(line, VLLM_SAME_NAME);
    if (scenario_has(scenario, "kv-blocks")) {
        add_number(line, "num-gpu-blocks-override", scenario_number(scenario, "kv-blocks") + 1);
    }
    add_switch(line, "enable-lora", scenario_has(scenario, "max-loras"));
    add_vllm_speculation(line);
    add_vllm_connectors(line);
    /* A connector would turn the hybrid manager off in 0.19. */
    add_switch(line, "no-disable-hybrid-kv-cache-manager",
               scenario_is(scenario, "engine", "vllm-0.19") && host_tier(line) != NULL &&
                   line->group->config->kv_group_count > 1 &&
                   !scenario_set_by_user(scenario, "disable-hybrid-kv-cache-manager"));
}

/* ---- SGLang and TensorRT-LLM, whose tensor parallelism counts the GPUs of all ranks ---- */

static int32_t attention_ranks(const ReplicaGroup *group)
{
    return group->config->data_parallel_lockstep ? group_ranks(group) : 1;
}

static void add_sglang_features(LineWriter *line)
{
    const KvsimEngine *engine = &line->group->config->engine;
    const Hardware *hardware = line->group->hardware;
    const KvsimTier *tier = host_tier(line);
    if (engine->num_speculative_tokens > 0) {
        add_flag(line, "speculative-algorithm",
                 hardware->draft.llm != NULL     ? "STANDALONE"
                 : engine->lookahead_tokens == 0 ? "NGRAM"
                                                 : "EAGLE");
        add_number(line, "speculative-num-steps", engine->num_speculative_tokens);
        add_number(line, "speculative-eagle-topk", 1);
        add_number(line, "speculative-num-draft-tokens", engine->num_speculative_tokens + 1);
    }
    if (hardware->draft.llm != NULL) {
        add_flag(line, "speculative-draft-model-path",
                 model_name(line->arena, scenario_text(line->scenario, "draft-model"),
                            hardware->draft.llm));
    }
    if (tier != NULL && engine->enable_prefix_caching) { /* SGLang refuses it otherwise */
        add_flag(line, "enable-hierarchical-cache", NULL);
        add_number(line, "hicache-ratio",
                   (double)tier->capacity_bytes /
                       ((double)engine->kv_blocks * (double)engine->block_bytes));
        add_flag(line, "hicache-write-policy",
                 tier->write_policy == KVSIM_WRITE_BACK        ? "write_back"
                 : tier->write_policy == KVSIM_WRITE_SELECTIVE ? "write_through_selective"
                                                               : "write_through");
    }
    add_switch(line, "enable-lora", engine->max_loras > 0);
}

static void write_sglang(LineWriter *line)
{
    const ReplicaGroup *group = line->group;
    const KvsimEngine *engine = &group->config->engine;
    const double ranks = attention_ranks(group);
    const double gpus = ranks * group->hardware->deployment.tensor_parallel_size;
    text_add(&line->text, "python -m sglang.launch_server");
    add_flag(line, "model-path", model_of(line));
    add_number(line, "tp-size", gpus);
    if (group_ranks(group) > 1) {
        add_number(line, "dp-size", group_ranks(group));
    }
    add_switch(line, "enable-dp-attention", ranks > 1);
    if (scenario_bool(line->scenario, "enable-expert-parallel") && gpus > 1) {
        add_number(line, "ep-size", gpus);
    }
    for (size_t i = 0; i < COUNT_OF(SGLANG_RENAMED); i++) {
        if (strcmp(SGLANG_RENAMED[i].option, "max-model-len") != 0) {
            add_option(line, SGLANG_RENAMED[i].flag, SGLANG_RENAMED[i].option);
        } else if (scenario_has(line->scenario, "max-model-len")) {
            add_number(line, SGLANG_RENAMED[i].flag, engine->max_model_len);
        }
    }
    add_options(line, SGLANG_SAME_NAME);
    if (hardware_pool_is_set(line->scenario)) {
        add_number(line, "max-total-tokens", (double)engine->kv_blocks * engine->block_size);
    }
    add_number(line, "chunked-prefill-size",
               engine->enable_chunked_prefill ? ranks * engine->max_num_batched_tokens : -1);
    add_number(line, "max-running-requests", ranks * engine->max_num_seqs);
    add_switch(line, "disable-overlap-schedule",
               !engine->async_scheduling && engine->num_speculative_tokens == 0);
    add_sglang_features(line);
    if (group->role != KVSIM_ROLE_BOTH) {
        add_flag(line, "disaggregation-mode", kvsim_role_name(group->role));
    }
    add_switch(line, "disable-radix-cache", !engine->enable_prefix_caching);
    add_switch(line, "disaggregation-decode-enable-radix-cache",
               engine->enable_prefix_caching && group->role == KVSIM_ROLE_DECODE);
}

/* Its other settings, such as block reuse and the KV type, go in a file of its own. */
static void write_trtllm(LineWriter *line)
{
    const ReplicaGroup *group = line->group;
    const KvsimEngine *engine = &group->config->engine;
    const double gpus = attention_ranks(group) * group->hardware->deployment.tensor_parallel_size;
    text_add(&line->text, "trtllm-serve");
    add_word(line, model_of(line));
    add_number(line, "tp_size", gpus);
    add_option(line, "pp_size", "pipeline-parallel-size");
    if (scenario_bool(line->scenario, "enable-expert-parallel")) {
        add_number(line, "ep_size", gpus);
    }
    add_switch(line, "enable_attention_dp", attention_ranks(group) > 1);
    add_number(line, "max_batch_size", engine->max_num_seqs);
    add_number(line, "max_num_tokens", engine->max_num_batched_tokens);
    if (scenario_has(line->scenario, "max-model-len")) {
        add_number(line, "max_seq_len", engine->max_model_len);
    }
    add_option(line, "kv_cache_free_gpu_memory_fraction", "gpu-memory-utilization");
    add_switch(line, "enable_chunked_prefill", engine->enable_chunked_prefill);
}

static const char *launch_line(Arena *arena, const ReplicaGroup *group)
{
    static void (*const writers[])(LineWriter *) = {[KVSIM_SCHEDULER_VLLM] = write_vllm,
                                                    [KVSIM_SCHEDULER_SGLANG] = write_sglang,
                                                    [KVSIM_SCHEDULER_TRTLLM] = write_trtllm};
    LineWriter line = {arena, group, group->scenario, {.arena = arena}};
    writers[group->config->scheduler](&line);
    return text_string(&line.text);
}

const char *launch_lines(Arena *arena, const Plan *plan)
{
    const ReplicaGroup first = plan_group(plan, 0);
    const char *line = launch_line(arena, &first);
    return plan->prefillers != NULL
               ? text_format(arena, "%s\n%s", launch_line(arena, plan->prefillers), line)
               : line;
}
