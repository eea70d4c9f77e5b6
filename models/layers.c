#include "models/layers.h"

#include <string.h>

#include "sim/base/numbers.h"

/* Which layers a list in the config names. */
typedef struct {
    bool holds[MAX_LAYERS];
} LayerSet;

static LayerSet read_layer_set(ConfigReader *reader, const char *key)
{
    const cJSON *list = field_value(&reader->fields, key);
    LayerSet set = {{false}};
    bool valid = list == NULL || cJSON_IsArray(list);
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        const double index = cJSON_GetNumberValue(item);
        valid = valid && index >= 0 && index < MAX_LAYERS;
        set.holds[valid ? (size_t)index : 0] = true;
    }
    if (!valid) {
        fields_fail(&reader->fields, "\"%s\" must be a list of layer numbers", key);
    }
    return set;
}

/* ---- Which kind each layer is ---- */

static MixerKind mixer_named(ConfigReader *reader, const char *name)
{
    if (strcmp(name, "full_attention") == 0 || strcmp(name, "attention") == 0) {
        return MIXER_FULL;
    }
    if (strcmp(name, "sliding_attention") == 0 || strcmp(name, "chunked_attention") == 0) {
        return MIXER_SLIDING;
    }
    if ((strcmp(name, "linear_attention") == 0 || strcmp(name, "mamba") == 0) &&
        has_trait(reader, DELTA_NET | MAMBA_2)) {
        return MIXER_STATE;
    }
    fields_fail(&reader->fields, "cannot size a layer of type \"%.60s\" in a %s model", name,
                reader->family->model_type);
    return MIXER_FULL;
}

static void mixers_from_list(ConfigReader *reader, const cJSON *list, MixerKind *mixers)
{
    if (!cJSON_IsArray(list) || cJSON_GetArraySize(list) != reader->llm->layer_count) {
        fields_fail(&reader->fields, "\"layer_types\" must list each of the %lld layers",
                    (long long)reader->llm->layer_count);
        return;
    }
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        *mixers++ = mixer_named(reader, cJSON_IsString(item) ? item->valuestring : "");
    }
}

static void mixers_from_rule(ConfigReader *reader, MixerKind *mixers)
{
    Fields *fields = &reader->fields;
    const LayerSet full = read_layer_set(reader, "attn_layer_indices");
    const int64_t period = field_count_or(
        fields, "full_attention_interval sliding_window_pattern _sliding_window_pattern",
        MAX_LAYERS, reader->family->full_attention_period);
    const int64_t leading_full = has_trait(reader, OPT_IN_WINDOW) && period == 0
                                     ? field_count_or(fields, "max_window_layers", MAX_LAYERS, 0)
                                     : 0;
    const MixerKind other = has_trait(reader, DELTA_NET | MAMBA_2) ? MIXER_STATE : MIXER_SLIDING;
    for (int64_t i = 0; i < reader->llm->layer_count; i++) {
        const bool is_full =
            full.holds[i] || i < leading_full || (period > 0 && (i + 1) % period == 0);
        mixers[i] = is_full ? MIXER_FULL : other;
    }
}

/* 0 where no window is in use, or it is as long as any context. */
static int64_t read_window(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    if (!field_flag(fields, "use_sliding_window", !has_trait(reader, OPT_IN_WINDOW))) {
        return 0;
    }
    const int64_t window =
        field_count_or(fields, "sliding_window attention_chunk_size", KVSIM_MAX_TOKENS,
                       has_trait(reader, GEMMA_3_DEFAULTS) ? 4096 : 0);
    const int64_t longest = reader->llm->max_position;
    return longest > 0 && window >= longest ? 0 : window;
}

/* ---- Feed-forward blocks ---- */

static int64_t feed_parameters(const ConfigReader *reader, int64_t width)
{
    return (has_trait(reader, UNGATED_FEED) ? 2 : 3) * reader->llm->hidden_size * width;
}

static void add_dense_feed(ConfigReader *reader, LlmLayer *layer, int64_t width)
{
    layer->feed_parameters += feed_parameters(reader, width);
    reader->llm->feed_width = MAX(reader->llm->feed_width, width);
}

static int64_t dense_width(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    const int64_t own_width =
        field_count_or(fields, "intermediate_size_mlp shared_intermediate_size", MAX_WIDTH, 0);
    return own_width > 0 ? own_width : field_count(fields, "intermediate_size", MAX_WIDTH);
}

/* The width of what every token passes through beside its routed experts. */
static int64_t shared_width(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    if (field_flag(fields, "enable_moe_block", false)) {
        return dense_width(reader);
    }
    const bool one_by_default = strcmp(reader->family->model_type, "llama4") == 0;
    const int64_t count = field_count_or(fields, "n_shared_experts", MAX_HEADS, one_by_default);
    return field_count_or(fields,
                          "shared_expert_intermediate_size shared_intermediate_size "
                          "moe_shared_expert_intermediate_size",
                          MAX_WIDTH, count * reader->llm->expert_width);
}

static void add_experts(ConfigReader *reader, LlmLayer *layer)
{
    const Llm *llm = reader->llm;
    const int64_t biases = 2 * llm->expert_width + llm->hidden_size + 1;
    layer->expert_parameters = llm->experts * feed_parameters(reader, llm->expert_width);
    layer->unscaled_parameters +=
        llm->experts * (llm->hidden_size + (has_trait(reader, EXPERT_BIAS) ? biases : 0));
    add_dense_feed(reader, layer, shared_width(reader));
}

static void read_expert_sizes(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    Llm *llm = reader->llm;
    llm->experts =
        field_count_or(fields, "n_routed_experts num_local_experts num_experts", MAX_HEADS, 0);
    if (llm->experts == 0) {
        return;
    }
    if (!has_trait(reader, HAS_EXPERTS)) {
        fields_fail(fields, "cannot size a %s model that has experts", reader->family->model_type);
    }
    llm->experts_per_token =
        field_count(fields, "num_experts_per_tok experts_per_token top_k_experts", llm->experts);
    llm->expert_width = field_count(
        fields, "moe_intermediate_size expert_intermediate_size intermediate_size", MAX_WIDTH);
}

/* Every layer has a feed-forward block, dense or of experts. */
static void add_feeds(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    const LayerSet dense = read_layer_set(reader, "mlp_only_layers");
    const int64_t leading_dense = field_count_or(fields, "first_k_dense_replace", MAX_LAYERS, 0);
    const int64_t step =
        field_count_or(fields, "decoder_sparse_step interleave_moe_layer_step", MAX_LAYERS, 1);
    const int64_t frequency = field_count_or(fields, "moe_layer_freq", MAX_LAYERS, 1);
    Llm *llm = reader->llm;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        if (llm->experts > 0 && i >= leading_dense && !dense.holds[i] && (i + 1) % step == 0 &&
            i % frequency == 0) {
            add_experts(reader, &llm->layers[i]);
        } else {
            add_dense_feed(reader, &llm->layers[i], dense_width(reader));
        }
        llm->layers[i].unscaled_parameters +=
            (has_trait(reader, FOUR_NORMS) ? 4 : 2) * llm->hidden_size;
    }
}

/* ---- The two ways that models are laid out ---- */

static void read_paired_layers(ConfigReader *reader)
{
    Llm *llm = reader->llm;
    MixerKind mixers[MAX_LAYERS] = {MIXER_NONE};
    const cJSON *list = field_value(&reader->fields, "layer_types");
    if (list != NULL) {
        mixers_from_list(reader, list, mixers);
    } else {
        mixers_from_rule(reader, mixers);
    }
    const int64_t window = read_window(reader);
    for (int64_t i = 0; i < llm->layer_count && !reader->fields.failed; i++) {
        llm->layers[i] = mixer_read(reader, mixers[i]);
        if (llm->layers[i].mixer == MIXER_SLIDING) {
            llm->layers[i].mixer = window > 0 ? MIXER_SLIDING : MIXER_FULL;
            llm->sliding_window = window;
        }
    }
    add_feeds(reader);
}

/* A letter for each layer, which is one block alone: Mamba, attention, dense or experts. */
static void read_single_layers(ConfigReader *reader, const char *pattern)
{
    Llm *llm = reader->llm;
    const size_t known = strspn(pattern, llm->experts > 0 ? "M*-E" : "M*-");
    if (known != (size_t)llm->layer_count || pattern[known] != '\0') {
        fields_fail(
            &reader->fields,
            "\"hybrid_override_pattern\" must have M, *, - or E, or \"layers_block_type\" mamba, "
            "attention, mlp or moe, for each of the %lld layers",
            (long long)llm->layer_count);
        return;
    }
    for (int64_t i = 0; i < llm->layer_count; i++) {
        LlmLayer *layer = &llm->layers[i];
        if (pattern[i] == '-') {
            add_dense_feed(reader, layer, dense_width(reader));
        } else if (pattern[i] == 'E') {
            add_experts(reader, layer);
        } else {
            *layer = mixer_read(reader, pattern[i] == 'M' ? MIXER_STATE : MIXER_FULL);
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
static const char *read_pattern(ConfigReader *reader, char letters[MAX_LAYERS + 1])
{
    const cJSON *list = field_value(&reader->fields, "layers_block_type");
    if (list == NULL || strcmp(reader->family->model_type, "nemotron_h") != 0) {
        return field_text(&reader->fields, "hybrid_override_pattern", NULL);
    }
    size_t count = 0;
    for (const cJSON *item = list->child; item != NULL && count < MAX_LAYERS; item = item->next) {
        letters[count++] = letter_of_block(cJSON_GetStringValue(item));
    }
    return letters;
}

void layers_read(ConfigReader *reader)
{
    char letters[MAX_LAYERS + 1] = {0};
    read_expert_sizes(reader);
    const char *pattern = read_pattern(reader, letters);
    if (pattern != NULL) {
        read_single_layers(reader, pattern);
    } else {
        read_paired_layers(reader);
    }
}
