#include "models/llm.h"

#include "sim/base/text.h"

static int64_t routed_parameters(const Llm *llm)
{
    int64_t parameters = 0;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        parameters += llm->layers[i].parameters[MODULE_EXPERTS];
    }
    return parameters;
}

int64_t llm_parameters(const Llm *llm)
{
    const int64_t final_norm = llm->hidden_size;
    int64_t parameters = (llm->tied_embeddings ? 1 : 2) * llm->vocab_size * llm->hidden_size +
                         final_norm + llm->tower_parameters + llm->layer_embedding_parameters +
                         routed_parameters(llm);
    for (int64_t i = 0; i < llm->layer_count; i++) {
        const LlmLayer *layer = &llm->layers[i];
        parameters += layer->parameters[MODULE_MIXER] + layer->parameters[MODULE_FEED] +
                      layer->unscaled_parameters;
    }
    return parameters;
}

int64_t llm_active_parameters(const Llm *llm)
{
    const int64_t per_expert = llm->experts > 0 ? routed_parameters(llm) / llm->experts : 0;
    return llm_parameters(llm) - llm->tower_parameters - llm->layer_embedding_parameters -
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

bool llm_has_sparse_attention(const Llm *llm)
{
    bool sparse = false;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        sparse |= llm->layers[i].topk_tokens > 0;
    }
    return sparse;
}

bool llm_compresses_kv(const Llm *llm)
{
    bool compresses = false;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        compresses |= llm->layers[i].compress_ratio > 0;
    }
    return compresses;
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
    static const char *const kinds[] = {
        [MIXER_SLIDING] = "sliding", [MIXER_CHUNKED] = "chunked", [MIXER_STATE] = "fixed-state"};
    Text text = {.arena = arena};
    text_add(&text, "%lld layers, %s%s%s", (long long)llm->layer_count,
             llm_compresses_kv(llm) ? "compressed " : "",
             llm_has_sparse_attention(llm) ? "sparse " : "", attention_kind(llm));
    for (MixerKind mixer = MIXER_SLIDING; mixer <= MIXER_STATE; mixer++) {
        if (llm_count_layers(llm, mixer) > 0) {
            text_add(&text, ", %lld %s", (long long)llm_count_layers(llm, mixer), kinds[mixer]);
        }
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
