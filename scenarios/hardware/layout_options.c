#include "scenarios/hardware/layout_options.h"

enum {
    LONG_PAGE_TOKENS = 64
};

static bool has_state_layers(const Hardware *hardware)
{
    bool has_state = false;
    for (int32_t i = 0; i < hardware->kv_group_count; i++) {
        has_state |= hardware->kv_groups[i].type == KVSIM_KV_STATE;
    }
    const Llm *llm = hardware->deployment.llm;
    return hardware->kv_group_count > 0 ? has_state
                                        : llm != NULL && llm_count_layers(llm, MIXER_STATE) > 0;
}

static bool read_groups(Arena *arena, const Scenario *scenario, Hardware *hardware,
                        KvsimError *error)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "kv-groups", &count);
    if (count > KVSIM_MAX_KV_GROUPS) {
        return FAIL(error, "--kv-groups takes at most %d groups", KVSIM_MAX_KV_GROUPS);
    }
    KvsimKvGroup *groups = count > 0 ? ARENA_ARRAY(arena, KvsimKvGroup, count) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (!kv_group_parse(items[i].text, &groups[i])) {
            return FAIL(error,
                        "--kv-groups: \"%.60s\" is not full, window:TOKENS, chunked:TOKENS or "
                        "state, with TOKENS from 1 to %d",
                        items[i].text, KVSIM_MAX_TOKENS);
        }
    }
    hardware->kv_groups = groups;
    hardware->kv_group_count = (int32_t)count;
    return true;
}

/* SGLang's default kernels on Blackwell servers need them, and so does FlashMLA, which TensorRT-LLM
 * uses on Hopper. */
static bool defaults_to_long_pages(const Deployment *deployment)
{
    const Gpu *gpu = deployment->gpu;
    if (deployment->engine == ENGINE_TRTLLM) {
        return deployment->llm->latent_attention && gpu_is(gpu, "hopper");
    }
    return deployment->engine == ENGINE_SGLANG && gpu_is(gpu, "blackwell") && !gpu->link_is_pcie &&
           llm_count_layers(deployment->llm, MIXER_STATE) == 0;
}

/* The sparse kernels of AMD's GPUs take any block. */
static bool settle_block_size(Scenario *scenario, const Deployment *deployment, KvsimError *error)
{
    const Llm *llm = deployment->llm;
    const Gpu *gpu = deployment->gpu;
    const int32_t needed = llm->kernel_block_size;
    if (needed == 0) {
        if (defaults_to_long_pages(deployment)) {
            scenario_default(scenario, "block-size", "%d", LONG_PAGE_TOKENS);
        }
        return true;
    }
    scenario_default(scenario, "block-size", "%d", needed);
    const bool takes_any = gpu != NULL && gpu->vendor == GPU_AMD && !llm_compresses_kv(llm);
    return takes_any || scenario_integer(scenario, "block-size") % needed == 0 ||
           FAIL(error, "the attention kernels of %s need a --block-size of %d, or a multiple of it",
                llm->name, needed);
}

bool layout_options_read(Arena *arena, Scenario *scenario, Hardware *hardware, KvsimError *error)
{
    const Deployment *deployment = &hardware->deployment;
    if (!read_groups(arena, scenario, hardware, error)) {
        return false;
    }
    /* Only SGLang and current vLLM cache the prefixes of a model with states unless asked to. */
    const bool caches_states =
        scenario_has(scenario, "mamba-cache-mode")
            ? !scenario_is(scenario, "mamba-cache-mode", "none")
            : deployment->engine == ENGINE_VLLM || deployment->engine == ENGINE_SGLANG;
    if (has_state_layers(hardware) && !caches_states) {
        scenario_default(scenario, "enable-prefix-caching", "false");
    }
    return deployment->llm == NULL || settle_block_size(scenario, deployment, error);
}

/* Only Mamba's scan can save the state at the end of every block. */
static KvsimStateCache settle_state_cache(const Scenario *scenario, const Hardware *hardware,
                                          bool caches_prefixes, Notes *notes)
{
    const char *asked = scenario_text(scenario, "mamba-cache-mode");
    const Deployment *deployment = &hardware->deployment;
    if (!has_state_layers(hardware) || !deployment_is_vllm_v1(deployment) || !caches_prefixes) {
        if (asked != NULL && !scenario_is(scenario, "mamba-cache-mode", "none")) {
            notes_warn(notes, "--mamba-cache-mode has no effect without state layers, prefix "
                              "caching and --engine vllm or vllm-0.19.");
        }
        return KVSIM_STATE_CACHE_NONE;
    }
    const bool is_mamba = hardware->kv_group_count == 0 && deployment->llm->state_chunk_tokens > 0;
    if (scenario_is(scenario, "mamba-cache-mode", "align")) {
        return KVSIM_STATE_CACHE_ALIGN;
    }
    if (scenario_is(scenario, "mamba-cache-mode", "all") &&
        (is_mamba || hardware->kv_group_count > 0)) {
        return KVSIM_STATE_CACHE_ALL;
    }
    const bool keeps_all = is_mamba && deployment->engine == ENGINE_VLLM_0_19;
    if (asked != NULL) {
        notes_warn(notes,
                   "With prefix caching on this model, vLLM turns --mamba-cache-mode %s into %s.",
                   asked, keeps_all ? "all" : "align");
    }
    return keeps_all ? KVSIM_STATE_CACHE_ALL : KVSIM_STATE_CACHE_ALIGN;
}

/* Offloading and disaggregation both work through a KV connector. */
static bool has_kv_connector(const Scenario *scenario, const Hardware *hardware)
{
    return scenario_has(scenario, "tier") || hardware->role != KVSIM_ROLE_BOTH;
}

void layout_options_apply(const Scenario *scenario, const Hardware *hardware,
                          EngineSettings *settings, Notes *notes)
{
    static const char switch_name[] = "disable-hybrid-kv-cache-manager";
    settings->kv_groups = hardware->kv_groups;
    settings->kv_group_count = hardware->kv_group_count;
    settings->mamba_cache_mode =
        settle_state_cache(scenario, hardware, settings->enable_prefix_caching, notes);
    settings->disable_hybrid_kv_cache_manager =
        scenario_has(scenario, switch_name)
            ? scenario_bool(scenario, switch_name)
            : hardware->deployment.engine == ENGINE_VLLM_0_19 && hardware->kv_group_count == 0 &&
                  has_kv_connector(scenario, hardware);
}
