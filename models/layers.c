#include "models/layers.h"

#include <string.h>

#include "sim/base/numbers.h"

/* Which layers a list in the config names. */
typedef struct {
    bool holds[MOST_LAYERS];
} LayerSet;

static LayerSet read_layer_set(Reading *reading, const char *key)
{
    const cJSON *list = field_value(&reading->fields, key);
    LayerSet set = {{false}};
    bool valid = list == NULL || cJSON_IsArray(list);
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        const double index = cJSON_GetNumberValue(item);
        valid = valid && index >= 0 && index < MOST_LAYERS;
        set.holds[valid ? (size_t)index : 0] = true;
    }
    if (!valid) {
        fields_fail(&reading->fields, "\"%s\" must be a list of layer numbers", key);
    }
    return set;
}

/* ---- Which kind each layer is ---- */

static Mixer mixer_named(Reading *reading, const char *name)
{
    if (strcmp(name, "full_attention") == 0 || strcmp(name, "attention") == 0) {
        return MIXER_FULL;
    }
    if (strcmp(name, "sliding_attention") == 0 || strcmp(name, "chunked_attention") == 0) {
        return MIXER_SLIDING;
    }
    if ((strcmp(name, "linear_attention") == 0 || strcmp(name, "mamba") == 0) &&
        has_trait(reading, DELTA_NET | MAMBA_2)) {
        return MIXER_STATE;
    }
    fields_fail(&reading->fields, "cannot size a layer of type \"%.60s\" in a %s model", name,
                reading->family->model_type);
    return MIXER_FULL;
}

static void mixers_from_list(Reading *reading, const cJSON *list, Mixer *mixers)
{
    if (!cJSON_IsArray(list) || cJSON_GetArraySize(list) != reading->llm->layer_count) {
        fields_fail(&reading->fields, "\"layer_types\" must list each of the %lld layers",
                    (long long)reading->llm->layer_count);
        return;
    }
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        *mixers++ = mixer_named(reading, cJSON_IsString(item) ? item->valuestring : "");
    }
}

static void mixers_from_rule(Reading *reading, Mixer *mixers)
{
    Fields *fields = &reading->fields;
    const LayerSet full = read_layer_set(reading, "attn_layer_indices");
    const int64_t period = field_count_or(
        fields, "full_attention_interval sliding_window_pattern _sliding_window_pattern",
        MOST_LAYERS, reading->family->full_attention_period);
    const int64_t leading_full = has_trait(reading, OPT_IN_WINDOW) && period == 0
                                     ? field_count_or(fields, "max_window_layers", MOST_LAYERS, 0)
                                     : 0;
    const Mixer other = has_trait(reading, DELTA_NET | MAMBA_2) ? MIXER_STATE : MIXER_SLIDING;
    for (int64_t i = 0; i < reading->llm->layer_count; i++) {
        const bool is_full =
            full.holds[i] || i < leading_full || (period > 0 && (i + 1) % period == 0);
        mixers[i] = is_full ? MIXER_FULL : other;
    }
}

/* 0 where no window is in use, or it is as long as any context. */
static int64_t read_window(Reading *reading)
{
    Fields *fields = &reading->fields;
    if (!field_flag(fields, "use_sliding_window", !has_trait(reading, OPT_IN_WINDOW))) {
        return 0;
    }
    const int64_t window =
        field_count_or(fields, "sliding_window attention_chunk_size", KVSIM_MAX_TOKENS,
                       has_trait(reading, GEMMA_3_DEFAULTS) ? 4096 : 0);
    const int64_t longest = reading->llm->max_position;
    return longest > 0 && window >= longest ? 0 : window;
}

/* ---- Feed-forward blocks ---- */

static int64_t feed_parameters(const Reading *reading, int64_t width)
{
    return (has_trait(reading, UNGATED_FEED) ? 2 : 3) * reading->llm->hidden_size * width;
}

static void add_dense_feed(Reading *reading, LlmLayer *layer, int64_t width)
{
    layer->feed_parameters += feed_parameters(reading, width);
    reading->llm->feed_width = MAX(reading->llm->feed_width, width);
}

static int64_t dense_width(Reading *reading)
{
    Fields *fields = &reading->fields;
    const int64_t own_width =
        field_count_or(fields, "intermediate_size_mlp shared_intermediate_size", MOST_WIDTH, 0);
    return own_width > 0 ? own_width : field_count(fields, "intermediate_size", MOST_WIDTH);
}

/* The width of what every token passes through beside its routed experts. */
static int64_t shared_width(Reading *reading)
{
    Fields *fields = &reading->fields;
    if (field_flag(fields, "enable_moe_block", false)) {
        return dense_width(reading);
    }
    const bool one_by_default = strcmp(reading->family->model_type, "llama4") == 0;
    const int64_t count = field_count_or(fields, "n_shared_experts", MOST_HEADS, one_by_default);
    return field_count_or(fields,
                          "shared_expert_intermediate_size shared_intermediate_size "
                          "moe_shared_expert_intermediate_size",
                          MOST_WIDTH, count * reading->llm->expert_width);
}

static void add_experts(Reading *reading, LlmLayer *layer)
{
    const Llm *llm = reading->llm;
    const int64_t biases = 2 * llm->expert_width + llm->hidden_size + 1;
    layer->expert_parameters = llm->experts * feed_parameters(reading, llm->expert_width);
    layer->unscaled_parameters +=
        llm->experts * (llm->hidden_size + (has_trait(reading, EXPERT_BIAS) ? biases : 0));
    add_dense_feed(reading, layer, shared_width(reading));
}

static void read_expert_sizes(Reading *reading)
{
    Fields *fields = &reading->fields;
    Llm *llm = reading->llm;
    llm->experts =
        field_count_or(fields, "n_routed_experts num_local_experts num_experts", MOST_HEADS, 0);
    if (llm->experts == 0) {
        return;
    }
    if (!has_trait(reading, HAS_EXPERTS)) {
        fields_fail(fields, "cannot size a %s model that has experts", reading->family->model_type);
    }
    llm->experts_per_token =
        field_count(fields, "num_experts_per_tok experts_per_token top_k_experts", llm->experts);
    llm->expert_width = field_count(
        fields, "moe_intermediate_size expert_intermediate_size intermediate_size", MOST_WIDTH);
}

/* Every layer has a feed-forward block, dense or of experts. */
static void add_feeds(Reading *reading)
{
    Fields *fields = &reading->fields;
    const LayerSet dense = read_layer_set(reading, "mlp_only_layers");
    const int64_t leading_dense = field_count_or(fields, "first_k_dense_replace", MOST_LAYERS, 0);
    const int64_t step =
        field_count_or(fields, "decoder_sparse_step interleave_moe_layer_step", MOST_LAYERS, 1);
    const int64_t frequency = field_count_or(fields, "moe_layer_freq", MOST_LAYERS, 1);
    Llm *llm = reading->llm;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        if (llm->experts > 0 && i >= leading_dense && !dense.holds[i] && (i + 1) % step == 0 &&
            i % frequency == 0) {
            add_experts(reading, &llm->layers[i]);
        } else {
            add_dense_feed(reading, &llm->layers[i], dense_width(reading));
        }
        llm->layers[i].unscaled_parameters +=
            (has_trait(reading, FOUR_NORMS) ? 4 : 2) * llm->hidden_size;
    }
}

/* ---- The two ways that models are laid out ---- */

static void read_paired_layers(Reading *reading)
{
    Llm *llm = reading->llm;
    Mixer mixers[MOST_LAYERS] = {MIXER_NONE};
    const cJSON *list = field_value(&reading->fields, "layer_types");
    if (list != NULL) {
        mixers_from_list(reading, list, mixers);
    } else {
        mixers_from_rule(reading, mixers);
    }
    const int64_t window = read_window(reading);
    for (int64_t i = 0; i < llm->layer_count && !reading->fields.failed; i++) {
        llm->layers[i] = mixer_read(reading, mixers[i]);
        if (llm->layers[i].mixer == MIXER_SLIDING) {
            llm->layers[i].mixer = window > 0 ? MIXER_SLIDING : MIXER_FULL;
            llm->sliding_window = window;
        }
    }
    add_feeds(reading);
}

/* A letter for each layer, which is one block alone: Mamba, attention, dense or experts. */
static void read_single_layers(Reading *reading, const char *pattern)
{
    Llm *llm = reading->llm;
    const size_t known = strspn(pattern, llm->experts > 0 ? "M*-E" : "M*-");
    if (known != (size_t)llm->layer_count || pattern[known] != '\0') {
        fields_fail(
            &reading->fields,
            "\"hybrid_override_pattern\" must have M, *, - or E, or \"layers_block_type\" mamba, "
            "attention, mlp or moe, for each of the %lld layers",
            (long long)llm->layer_count);
        return;
    }
    for (int64_t i = 0; i < llm->layer_count; i++) {
        LlmLayer *layer = &llm->layers[i];
        if (pattern[i] == '-') {
            add_dense_feed(reading, layer, dense_width(reading));
        } else if (pattern[i] == 'E') {
            add_experts(reading, layer);
        } else {
            *layer = mixer_read(reading, pattern[i] == 'M' ? MIXER_STATE : MIXER_FULL);
        }
        layer->unscaled_parameters += llm->hidden_size;
    }
}

static char letter_of_block(const char *type)
{
    static const char *const types[][2] = {
        {"mamba", "M"}, {"attention", "*"}, {"mlp", "-"}, {"moe", "E"}};
    for (size_t i = 0; type != NULL && i < COUNT_OF(types); i++) {
        if (strcmp(type, types[i][0]) == 0) {
            return types[i][1][0];
        }
    }
    return '?';
}

/* Newer configs list the blocks in words, which are spelt into `letters`, all zero until then. Of
 * the hybrids, only Nemotron-H has one block to a layer. */
static const char *read_pattern(Reading *reading, char letters[MOST_LAYERS + 1])
{
    const cJSON *list = field_value(&reading->fields, "layers_block_type");
    if (list == NULL || strcmp(reading->family->model_type, "nemotron_h") != 0) {
        return field_text(&reading->fields, "hybrid_override_pattern", NULL);
    }
    size_t count = 0;
    for (const cJSON *item = list->child; item != NULL && count < MOST_LAYERS; item = item->next) {
        letters[count++] = letter_of_block(cJSON_GetStringValue(item));
    }
    return letters;
}

void layers_read(Reading *reading)
{
    char letters[MOST_LAYERS + 1] = {0};
    read_expert_sizes(reading);
    const char *pattern = read_pattern(reading, letters);
    if (pattern != NULL) {
        read_single_layers(reading, pattern);
    } else {
        read_paired_layers(reading);
    }
}
