#include "scenarios/hardware/layout_notes.h"

static void note_vllm_layout(const Llm *llm, const EngineSettings *settings,
                             const PoolLayout *layout, Notes *notes)
{
    if (pool_layout_has(layout, KVSIM_KV_STATE)) {
        notes_add(notes, "A block of %s has %d tokens, so that it can hold one recurrent state%s.",
                  llm->name, layout->block_size,
                  settings->enable_prefix_caching ? "; a shorter prefix is never reused"
                                                  : ". Prefix caching is off");
    }
    if (llm->sliding_window > 0 && pool_layout_is_plain(layout)) {
        notes_add(notes,
                  "With no hybrid KV cache manager, the local layers of %s keep every token.",
                  llm->name);
    }
    if (llm_compresses_kv(llm) && !pool_layout_is_plain(layout)) {
        notes_add(notes,
                  "The windows of %s are replayed in blocks of %d tokens. vLLM's are shorter, "
                  "so a real prefill holds more of the pool while it runs.",
                  llm->name, layout->block_size);
    }
}

/* The other engines are given one pool of full attention, whatever the layers. */
static void warn_of_unmodelled_pools(const Deployment *deployment, const EngineSettings *settings,
                                     Notes *notes)
{
    const Llm *llm = deployment->llm;
    const char *engine = deployment_engine_name(deployment);
    const bool caches = settings->enable_prefix_caching;
    if (llm_count_layers(llm, MIXER_STATE) > 0 && caches) {
        notes_warn(notes,
                   "%s keeps the states of %s in a pool of their own. Which of them it "
                   "caches is not modelled, so %s.",
                   engine, llm->name,
                   deployment->engine == ENGINE_SGLANG ? "a replay needs --no-enable-prefix-caching"
                                                       : "the hit rate is an upper bound");
    }
    if (llm->sliding_window == 0 || deployment->engine == ENGINE_VLLM_V0) {
        return;
    }
    if (deployment->engine == ENGINE_SGLANG || llm_compresses_kv(llm)) {
        notes_warn(notes,
                   "%s keeps the windows of %s in a pool of their own, which is taken never to "
                   "fill. The requests held%s an upper bound.",
                   engine, llm->name, caches ? " and the hit rate are" : " are");
    } else {
        notes_warn(notes,
                   "Under %s, the local layers of %s are taken to keep every token. A server that "
                   "sets max_attention_window holds more requests.",
                   engine, llm->name);
    }
}

void layout_notes_add(const Deployment *deployment, const EngineSettings *settings,
                      const Startup *startup, Notes *notes)
{
    if (deployment->llm == NULL) {
        return;
    }
    if (startup->longest_prompt > 0 && startup->longest_prompt < startup->longest_len &&
        startup->longest_prompt < startup->max_model_len) {
        notes_warn(notes,
                   "vLLM 0.19 admits a prompt only if its windows could keep all of it, so an "
                   "uncached one of over about %d tokens never runs. A later vLLM, or "
                   "--no-scheduler-reserve-full-isl, lifts that limit.",
                   startup->longest_prompt);
    }
    if (settings->kv_group_count > 0) {
        return;
    }
    if (deployment_is_vllm(deployment)) {
        note_vllm_layout(deployment->llm, settings, &startup->layout, notes);
    }
    if (!deployment_is_vllm_v1(deployment)) {
        warn_of_unmodelled_pools(deployment, settings, notes);
    }
}
