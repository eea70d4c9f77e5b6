#include "models/llm.h"

#include "sim/base/text.h"

static int64_t routed_parameters(const Llm *llm)
{
    int64_t parameters = 0;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        parameters += llm->layers[i].expert_parameters;
    }
    return parameters;
}

int64_t llm_parameters(const Llm *llm)
{
    const int64_t final_norm = llm->hidden_size;
    int64_t parameters = (llm->tied_embeddings ? 1 : 2) * llm->vocab_size * llm->hidden_size +
                         final_norm + llm->tower_parameters + routed_parameters(llm);
    for (int64_t i = 0; i < llm->layer_count; i++) {
        const LlmLayer *layer = &llm->layers[i];
        parameters += layer->mixer_parameters + layer->kv_parameters + layer->feed_parameters +
                      layer->unscaled_parameters;
    }
    return parameters;
}

int64_t llm_active_parameters(const Llm *llm)
{
    const int64_t per_expert = llm->experts > 0 ? routed_parameters(llm) / llm->experts : 0;
    return llm_parameters(llm) - llm->tower_parameters -
           per_expert * (llm->experts - llm->experts_per_token);
}

int64_t llm_count_layers(const Llm *llm, MixerKind mixer)
{
    int64_t count = 0;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        count += llm->layers[i].mixer == mixer;
    }
    return count;
}

static const char *attention_kind(const Llm *llm)
{
    if (llm->latent_attention) {
        return "MLA";
    }
    for (int64_t i = 0; i < llm->layer_count; i++) {
        if (llm->layers[i].kv_heads > 0 && llm->layers[i].kv_heads < llm->attention_heads) {
            return "GQA";
        }
    }
    return "MHA";
}

const char *llm_describe(Arena *arena, const Llm *llm)
{
    Text text = {.arena = arena};
    text_add(&text, "%lld layers, %s", (long long)llm->layer_count, attention_kind(llm));
    if (llm->sliding_window > 0) {
        text_add(&text, ", %lld sliding", (long long)llm_count_layers(llm, MIXER_SLIDING));
    }
    if (llm_count_layers(llm, MIXER_STATE) > 0) {
        text_add(&text, ", %lld fixed-state", (long long)llm_count_layers(llm, MIXER_STATE));
    }
    if (llm->experts > 0) {
        text_add(&text, ", %lld of %lld experts", (long long)llm->experts_per_token,
                 (long long)llm->experts);
    }
    if (llm->weights.bits > 0) {
        text_add(&text, ", %s", llm->weights.name);
    }
    return text_string(&text);
}
