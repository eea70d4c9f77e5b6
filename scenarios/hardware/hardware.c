/* Reads the model, the GPU and the profile that a scenario names. */
#include "scenarios/hardware/hardware.h"

#include <string.h>

#include "models/catalogue.h"
#include "scenarios/hardware/documents.h"
#include "scenarios/hardware/layout_options.h"
#include "scenarios/hardware/steps.h"
#include "scenarios/parse/unused.h"

/* Of the host link's nominal rate, what a large copy from pinned memory reaches. */
static const double HOST_LINK_SHARE = 0.8;

/* The option, or else the catalogue entry that the profile was made for. */
static const char *name_to_load(Arena *arena, const Scenario *scenario, const Profile *profile,
                                Catalogue catalogue)
{
    const bool is_llm = catalogue == CATALOGUE_LLMS;
    const char *given = scenario_text(scenario, is_llm ? "model" : "gpu");
    if (given != NULL || profile == NULL) {
        return given;
    }
    CatalogueEntry entry;
    const char *made_for = is_llm ? profile->subject.model : profile->subject.gpu;
    return catalogue_find(arena, catalogue, made_for, &entry) ? entry.name : NULL;
}

static void warn_of_limits(const Deployment *deployment, Notes *notes)
{
    if (deployment->llm->doubtful_key != NULL) {
        notes_warn(notes, "The config of %s sets \"%.60s\", which is taken to change no size.",
                   deployment->llm->name, deployment->llm->doubtful_key);
    }
    if (deployment_emulates_fp8_weights(deployment)) {
        notes_warn(notes,
                   "%s has no FP8 units: FP8 weights save memory on it, and are given no speed.",
                   deployment->gpu->name);
    }
    if (deployment_emulates_fp8_kv(deployment)) {
        notes_warn(
            notes,
            "%s has no FP8 units: an FP8 KV cache saves memory on it, and is given no speed. "
            "It may be much slower: on a real T4 it halved the requests delivered.",
            deployment->gpu->name);
    }
    if (deployment->gpu != NULL && strcmp(deployment->kv_cache_dtype, "nvfp4") == 0 &&
        !gpu_is(deployment->gpu, "blackwell")) {
        notes_warn(notes, "An NVFP4 KV cache needs Blackwell's attention kernels, which %s lacks.",
                   deployment->gpu->name);
    }
    if (deployment->llm->unsized_tower) {
        notes_warn(notes,
                   "%s has an image or audio encoder whose weights are not counted, so the real "
                   "pool is somewhat smaller.",
                   deployment->llm->name);
    }
}

/* What is not understood is refused, unless an option makes up for it. */
static bool check_understood(const Scenario *scenario, const Llm *llm, Notes *notes,
                             KvsimError *error)
{
    static const char *const options[LLM_PART_COUNT] = {[LLM_QUANTIZATION] = "quantization",
                                                        [LLM_KV_DTYPE] = "kv-cache-dtype",
                                                        [LLM_STATE_DTYPE] =
                                                            "mamba-ssm-cache-dtype"};
    for (size_t part = 0; part < LLM_PART_COUNT; part++) {
        const char *unread = llm->unread[part];
        if (unread == NULL || (options[part] != NULL && scenario_given(scenario, options[part]))) {
            continue;
        }
        if (!hardware_pool_is_set(scenario)) {
            return FAIL(error, "%s: %s. Give the pool with --kv-blocks, or %s%s", llm->name, unread,
                        options[part] != NULL
                            ? "the format with --"
                            : "replace that key with --hf-overrides, where null removes it",
                        options[part] != NULL ? options[part] : "");
        }
        notes_warn(notes, "%s: %s. The pool is as given, but weights and step times may be wrong.",
                   llm->name, unread);
    }
    return true;
}

static bool load_draft(Arena *arena, const Scenario *scenario, Hardware *hardware, Notes *notes,
                       KvsimError *error)
{
    const Deployment *target = &hardware->deployment;
    const char *name = scenario_text(scenario, "draft-model");
    Llm *llm = NULL;
    if (name == NULL) {
        return true;
    }
    hardware->draft = deployment_of_one_gpu(target->gpu, target->engine);
    if (!load_llm(arena, name, NULL, &llm, notes, error) ||
        !check_understood(scenario, llm, notes, error)) {
        return false;
    }
    hardware->draft.llm = llm;
    return deployment_set_types(&hardware->draft, target->dtype, "auto", target->kv_cache_dtype,
                                error);
}

static bool load_model(Arena *arena, const Scenario *scenario, const char *name, Hardware *hardware,
                       Notes *notes, KvsimError *error)
{
    Deployment *deployment = &hardware->deployment;
    Llm *llm = NULL;
    if (!load_llm(arena, name, scenario_json(scenario, "hf-overrides"), &llm, notes, error) ||
        !check_understood(scenario, llm, notes, error)) {
        return false;
    }
    if (scenario_has(scenario, "kv-bytes-per-token")) {
        return FAIL(error, "--kv-bytes-per-token stands in for --model; give only one of them");
    }
    if (scenario_bool(scenario, "language-model-only")) {
        llm->tower_parameters = 0;
        llm->unsized_tower = false;
    }
    if (scenario_given(scenario, "mamba-ssm-cache-dtype")) {
        llm->state_dtype = scenario_text(scenario, "mamba-ssm-cache-dtype");
    }
    deployment->llm = llm;
    hardware->default_max_model_len = (int32_t)llm->max_position;
    if (!deployment_set_types(deployment, scenario_text(scenario, "dtype"),
                              scenario_text(scenario, "quantization"),
                              scenario_text(scenario, "kv-cache-dtype"), error)) {
        return false;
    }
    warn_of_limits(deployment, notes);
    return load_draft(arena, scenario, hardware, notes, error);
}

static Deployment read_split(const Scenario *scenario)
{
    static const char *const engines[] = {[ENGINE_VLLM] = "vllm",
                                          [ENGINE_VLLM_0_19] = "vllm-0.19",
                                          [ENGINE_VLLM_V0] = "vllm-v0",
                                          [ENGINE_SGLANG] = "sglang",
                                          [ENGINE_TRTLLM] = "trtllm"};
    Deployment deployment = {
        .tensor_parallel_size = (int32_t)scenario_integer(scenario, "tensor-parallel-size"),
        .pipeline_parallel_size = (int32_t)scenario_integer(scenario, "pipeline-parallel-size"),
        .data_parallel_size = (int32_t)scenario_integer(scenario, "data-parallel-size"),
        .decode_context_parallel_size =
            (int32_t)scenario_integer(scenario, "decode-context-parallel-size"),
        .enable_expert_parallel = scenario_bool(scenario, "enable-expert-parallel")};
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        if (scenario_is(scenario, "engine", engines[i])) {
            deployment.engine = (EngineKind)i;
        }
    }
    return deployment;
}

bool hardware_load(Arena *arena, Scenario *scenario, Hardware *hardware, Notes *notes,
                   KvsimError *error)
{
    *hardware = (Hardware){.deployment = read_split(scenario),
                           .default_max_num_seqs = SMALL_GPU_MAX_NUM_SEQS,
                           .default_max_num_batched_tokens = SMALL_GPU_MAX_NUM_BATCHED_TOKENS};
    Deployment *deployment = &hardware->deployment;
    hardware->gpus_per_replica = deployment_gpus(deployment);
    if (!hardware_load_profile(arena, scenario, hardware, error) ||
        !load_gpu(arena, name_to_load(arena, scenario, hardware->profile, CATALOGUE_GPUS),
                  deployment, error)) {
        return false;
    }
    if (deployment->gpu != NULL) {
        hardware->default_max_num_seqs = deployment->gpu->max_num_seqs;
        hardware->default_max_num_batched_tokens = deployment->gpu->max_num_batched_tokens;
        hardware->host_bytes_per_s = deployment->gpu->host_bytes_per_s * HOST_LINK_SHARE *
                                     deployment->tensor_parallel_size *
                                     deployment->pipeline_parallel_size;
    }
    const char *model = name_to_load(arena, scenario, hardware->profile, CATALOGUE_LLMS);
    if (model == NULL && hardware->profile != NULL) {
        return FAIL(error,
                    "--profile needs --model: its model is not in the catalogue, so give that "
                    "config.json again");
    }
    const bool loaded =
        model != NULL ? load_model(arena, scenario, model, hardware, notes, error)
                      : refuse_unused(arena, scenario,
                                      "dtype quantization kv-cache-dtype max-lora-rank draft-model "
                                      "hf-overrides language-model-only mamba-ssm-cache-dtype",
                                      "needs --model", error);
    return loaded && deployment_check_split(deployment, error) &&
           layout_options_read(arena, scenario, hardware, error);
}

void hardware_describe(Arena *arena, const Hardware *hardware, cJSON *object)
{
    const Deployment *deployment = &hardware->deployment;
    json_add_string(arena, object, "model", deployment->llm != NULL ? deployment->llm->name : NULL);
    json_add_string(arena, object, "gpu", deployment->gpu != NULL ? deployment->gpu->name : NULL);
    json_add_integer(arena, object, "gpus_per_replica", hardware->gpus_per_replica);
    hardware_describe_steps(arena, hardware, json_add_object(arena, object, "step_time"));
}
