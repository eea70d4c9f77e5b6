/* Which kind each layer is, in the three ways that models are laid out. */
#include <string.h>

#include "models/config/reader.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    SEARCHED_WIDTH_MULTIPLE = 256
};

static void read_mixer(ConfigReader *reader, int64_t index, MixerKind mixer)
{
    LlmLayer *layer = &reader->llm->layers[index];
    layer->mixer = mixer;
    if (mixer == MIXER_STATE) {
        state_layer_read(reader, layer);
    } else {
        attention_read(reader, index);
    }
}

/* ---- A mixer and a feed-forward block in every layer ---- */

static MixerKind mixer_named(ConfigReader *reader, const char *name)
{
    if (strcmp(name, "full_attention") == 0 || strcmp(name, "attention") == 0 ||
        (strcmp(name, "deepseek_sparse_attention") == 0 && has_trait(reader, INDEXER))) {
        return MIXER_FULL;
    }
    if (strcmp(name, "sliding_attention") == 0) {
        return MIXER_SLIDING;
    }
    if (strcmp(name, "chunked_attention") == 0) {
        return MIXER_CHUNKED;
    }
    if ((strcmp(name, "linear_attention") == 0 || strcmp(name, "mamba") == 0) &&
        has_trait(reader, STATE_LAYERS)) {
        return MIXER_STATE;
    }
    note_unread_shape(reader,
                      text_format(reader->arena, "a %s model whose \"layer_types\" has \"%.60s\"",
                                  reader->family->model_type, name));
    return MIXER_FULL;
}

/* The layers that some list marks as full attention. */
static LayerSet read_listed_full_layers(ConfigReader *reader)
{
    Fields linear = open_section(reader, "linear_attn_config");
    LayerSet full = linear.object != NULL
                        ? read_layer_numbers(&linear, "full_attn_layers", 1)
                        : read_layer_numbers(&reader->fields, "attn_layer_indices", 0);
    close_section(reader, &linear);
    const cJSON *slides = read_layer_list(reader, &reader->fields, "hybrid_layer_pattern");
    /* MiniMax lists 1 for full attention, and 0 for a linear kind that is not sized here. */
    const cJSON *kind = NULL;
    const cJSON *kinds = read_layer_list(reader, &reader->fields, "attn_type_list");
    cJSON_ArrayForEach (kind, kinds) {
        if (cJSON_GetNumberValue(kind) != 1) {
            note_unread_shape(reader, "an \"attn_type_list\" that is not all 1");
        }
    }
    for (int64_t i = 0; slides != NULL && i < reader->llm->layer_count; i++) {
        full.holds[i] = cJSON_GetNumberValue(cJSON_GetArrayItem(slides, (int)i)) == 0;
    }
    return full;
}

static void read_mixer_kinds(ConfigReader *reader, MixerKind *mixers)
{
    Fields *fields = &reader->fields;
    const cJSON *types = read_layer_list(reader, fields, "layer_types");
    for (int64_t i = 0; types != NULL && i < reader->llm->layer_count; i++) {
        const char *name = cJSON_GetStringValue(cJSON_GetArrayItem(types, (int)i));
        mixers[i] = mixer_named(reader, name != NULL ? name : "");
    }
    if (types != NULL) {
        return;
    }
    const LayerSet full = read_listed_full_layers(reader);
    const int64_t period = field_count_or(
        fields, "full_attention_interval sliding_window_pattern _sliding_window_pattern",
        MAX_LAYERS, reader->family->full_attention_period);
    const int64_t leading_full = has_trait(reader, OPT_IN_WINDOW) && period == 0
                                     ? field_count_or(fields, "max_window_layers", MAX_LAYERS, 0)
                                     : 0;
    const MixerKind other = has_trait(reader, STATE_LAYERS)        ? MIXER_STATE
                            : has_trait(reader, CHUNKED_ATTENTION) ? MIXER_CHUNKED
                                                                   : MIXER_SLIDING;
    for (int64_t i = 0; i < reader->llm->layer_count; i++) {
        const bool is_full =
            full.holds[i] || i < leading_full || (period > 0 && (i + 1) % period == 0);
        mixers[i] = is_full ? MIXER_FULL : other;
    }
}

/* 0 where no window is in use, or it is as long as any context. */
static int64_t read_window(ConfigReader *reader)
{
    static const char keys[] = "sliding_window sliding_window_size attention_chunk_size";
    Fields *fields = &reader->fields;
    if (has_trait(reader, COMPRESSED_ATTENTION)) {
        return field_count(fields, keys, MAX_HEADS);
    }
    if (!field_flag(fields, "use_sliding_window", !has_trait(reader, OPT_IN_WINDOW))) {
        (void)field_any(fields, keys);
        return 0;
    }
    const int64_t window = field_count_or(fields, keys, KVSIM_MAX_TOKENS,
                                          has_trait(reader, GEMMA_3_DEFAULTS) ? 4096 : 0);
    const int64_t longest = reader->llm->max_position;
    return longest > 0 && window >= longest ? 0 : window;
}

static void read_paired_layers(ConfigReader *reader)
{
    Llm *llm = reader->llm;
    MixerKind mixers[MAX_LAYERS] = {MIXER_NONE};
    read_mixer_kinds(reader, mixers);
    const int64_t window = read_window(reader);
    const int64_t sharing =
        field_count_or(&reader->fields, "num_kv_shared_layers", llm->layer_count - 1, 0);
    for (int64_t i = 0; i < llm->layer_count && !reader->fields.failed; i++) {
        LlmLayer *layer = &llm->layers[i];
        read_mixer(reader, i, mixers[i]);
        layer->shares_kv = i >= llm->layer_count - sharing;
        if (layer->mixer == MIXER_SLIDING || layer->mixer == MIXER_CHUNKED ||
            layer->compress_ratio > 0) {
            layer->mixer = window > 0 ? layer->mixer : MIXER_FULL;
            llm->sliding_window = window;
        }
    }
    feeds_add_all(reader);
}

/* ---- One block alone in each layer ---- */

/* A letter for each layer: Mamba, attention, dense or experts. */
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
            feeds_add_dense(reader, layer, feeds_dense_width(reader));
        } else if (pattern[i] == 'E') {
            feeds_add_experts(reader, layer);
        } else {
            read_mixer(reader, i, pattern[i] == 'M' ? MIXER_STATE : MIXER_FULL);
        }
        layer->unscaled_parameters += llm->hidden_size;
    }
}

static char letter_of_block(const char *type)
{
    static const char *const types[][2] = {{"mamba", "M"},     {"linear_attention", "M"},
                                           {"attention", "*"}, {"full_attention", "*"},
                                           {"mlp", "-"},       {"moe", "E"}};
    for (size_t i = 0; type != NULL && i < COUNT_OF(types); i++) {
        if (strcmp(type, types[i][0]) == 0) {
            return types[i][1][0];
        }
    }
    return '?';
}

/* Newer configs list the blocks in words, which are spelt into `letters`, all zero until then. */
static const char *read_pattern(ConfigReader *reader, char letters[MAX_LAYERS + 1])
{
    const cJSON *list = field_value(&reader->fields, "layers_block_type");
    if (list == NULL) {
        return field_text(&reader->fields, "hybrid_override_pattern", "");
    }
    size_t count = 0;
    for (const cJSON *item = list->child; item != NULL && count < MAX_LAYERS; item = item->next) {
        letters[count++] = letter_of_block(cJSON_GetStringValue(item));
    }
    return letters;
}

/* ---- A shape for each layer, found by architecture search ---- */

/* Whether a block is there in full, and not left out or replaced by one square matrix. */
static bool read_searched_block(ConfigReader *reader, Fields *block, LlmLayer *layer)
{
    const ModuleBuilder module = {layer, MODULE_FEED, "mlp", 1};
    const int64_t hidden = reader->llm->hidden_size;
    if (field_any(block, "window_length sparsify") != NULL) {
        note_unread_shape(reader, "\"block_configs\" that set window_length or sparsify");
    }
    if (field_flag(block, "no_op", false)) {
        return false;
    }
    layer->unscaled_parameters += hidden;
    if (field_flag(block, "replace_with_linear", false)) {
        add_matrix(&module, NULL, hidden, hidden, SPLIT_EVENLY);
        return false;
    }
    return true;
}

static void read_searched_layers(ConfigReader *reader)
{
    Llm *llm = reader->llm;
    const cJSON *blocks = read_layer_list(reader, &reader->fields, "block_configs");
    if (blocks == NULL) {
        fields_fail(&reader->fields, "\"block_configs\" is missing; add it");
    }
    for (int64_t i = 0; i < llm->layer_count && !reader->fields.failed; i++) {
        LlmLayer *layer = &llm->layers[i];
        const cJSON *block = cJSON_GetArrayItem(blocks, (int)i);
        Fields part = fields_of(json_at(block, "attention"), reader->fields.error);
        if (read_searched_block(reader, &part, layer)) {
            const int64_t group = field_count(&part, "n_heads_in_group", llm->attention_heads);
            layer->mixer = MIXER_FULL;
            attention_add_heads(reader, layer, llm->attention_heads / group);
        }
        part.object = json_at(block, "ffn");
        if (read_searched_block(reader, &part, layer)) {
            const double factor = field_number(&part, "ffn_mult", 0, 1000, REQUIRED_NUMBER);
            const int64_t width = (int64_t)(2 * factor * (double)llm->hidden_size / 3);
            feeds_add_dense(reader, layer,
                            ceil_div(width, SEARCHED_WIDTH_MULTIPLE) * SEARCHED_WIDTH_MULTIPLE);
        }
        close_section(reader, &part);
    }
}

void layers_read(ConfigReader *reader)
{
    char letters[MAX_LAYERS + 1] = {0};
    feeds_read_expert_sizes(reader);
    if (has_trait(reader, SEARCHED_BLOCKS)) {
        read_searched_layers(reader);
    } else if (has_trait(reader, SINGLE_BLOCKS)) {
        read_single_layers(reader, read_pattern(reader, letters));
    } else {
        read_paired_layers(reader);
    }
}
