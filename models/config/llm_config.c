/* Reads a Hugging Face config.json, as far as its layers, which layers.c reads. */
#include <string.h>

#include "models/config/quantization.h"
#include "models/config/reader.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

#define MAX_PARAMETERS INT64_C(100000000000000)

enum {
    LARGEST_IMAGE_TOKENS = 16384 /* of an encoder that merges the patches of images of any size */
};

/* Python writes Infinity and NaN bare. They become empty strings, in the same columns. */
static void blank_non_finite(char *text, size_t length)
{
    static const char *const words[] = {"-Infinity", "Infinity", "NaN"};
    bool in_string = false;
    for (size_t at = 0; at < length; at++) {
        if (in_string) {
            in_string = text[at] != '"';
            at += text[at] == '\\';
            continue;
        }
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            if (text[at] == words[i][0] && text_starts_with(text + at, words[i])) {
                memset(text + at, ' ', strlen(words[i]));
                memset(text + at, '"', 2);
            }
        }
        in_string = text[at] == '"';
    }
}

/* An unknown architecture is read as Llama is, for a user who has the pool from elsewhere. */
static const ModelFamily *read_family(ConfigReader *reader, Fields *root)
{
    static const ModelFamily unknown = {"unknown", HAS_EXPERTS, 0, 0};
    Fields *text = &reader->fields;
    const char *type = field_text(text, "model_type", field_text(root, "model_type", NULL));
    const char *architecture =
        cJSON_GetStringValue(cJSON_GetArrayItem(field_value(root, "architectures"), 0));
    if (type == NULL && architecture == NULL) {
        fields_fail(text,
                    "not a Hugging Face config: it has no \"model_type\" (such as \"llama\")");
        return NULL;
    }
    const ModelFamily *family = type != NULL ? family_of_type(type) : NULL;
    if (family == NULL && architecture != NULL) {
        family = family_of_architecture(architecture);
    }
    if (family == NULL) {
        note_unread_shape(reader, text_format(reader->arena,
                                              "the architecture %.60s (model_type \"%.60s\")",
                                              architecture != NULL ? architecture : type,
                                              type != NULL ? type : ""));
    }
    return family != NULL ? family : &unknown;
}

/* The longest context, which linear, dynamic and YaRN scaling stretch. */
static int64_t read_max_position(ConfigReader *reader)
{
    const bool gemma_3 = has_trait(reader, GEMMA_3_DEFAULTS);
    const int64_t trained = field_count_or(
        &reader->fields, "max_position_embeddings max_seq_len seq_length model_max_length",
        KVSIM_MAX_TOKENS, gemma_3 ? 131072 : 0);
    const cJSON *scaling = field_any(&reader->fields, "rope_scaling rope_parameters");
    const char *type = json_string_at(scaling, "rope_type", json_string_at(scaling, "type", ""));
    const bool yarn = strcmp(type, "yarn") == 0;
    if (gemma_3 || !(yarn || strcmp(type, "linear") == 0 || strcmp(type, "dynamic") == 0)) {
        return trained;
    }
    const double base =
        yarn ? json_number_at(scaling, "original_max_position_embeddings", (double)trained)
             : (double)trained;
    const double stretched = base * json_number_at(scaling, "factor", 1);
    return stretched > (double)trained ? (int64_t)MIN(stretched, KVSIM_MAX_TOKENS) : trained;
}

static int64_t count_or_gemma_default(ConfigReader *reader, const char *key, int64_t max,
                                      int64_t gemma_default)
{
    return has_trait(reader, GEMMA_3_DEFAULTS)
               ? field_count_or(&reader->fields, key, max, gemma_default)
               : field_count(&reader->fields, key, max);
}

static void read_dimensions(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    Llm *llm = reader->llm;
    const int listed_layers = cJSON_GetArraySize(field_value(fields, "layers_block_type"));
    llm->layer_count = listed_layers > 0 ? field_count_or(fields, "num_hidden_layers", MAX_LAYERS,
                                                          MIN(listed_layers, MAX_LAYERS))
                                         : field_count(fields, "num_hidden_layers", MAX_LAYERS);
    llm->draft_layers =
        field_count_or(fields, "num_nextn_predict_layers num_mtp_modules mtp_num_hidden_layers",
                       MAX_PREDICTION_LAYERS, 0);
    llm->hidden_size = field_count(fields, "hidden_size", MAX_WIDTH);
    llm->attention_heads = count_or_gemma_default(reader, "num_attention_heads", MAX_HEADS, 8);
    llm->vocab_size = count_or_gemma_default(reader, "vocab_size", MAX_VOCABULARY, 262208);
    llm->max_position = read_max_position(reader);
    llm->rotary_positions = llm->max_position;
    if (has_trait(reader, GEMMA_3_DEFAULTS)) {
        /* Its full layers have a second table, which scaling stretches beyond any context. */
        const double factor = json_number_at(
            fields->object, "rope_scaling.factor",
            json_number_at(fields->object, "rope_parameters.full_attention.factor", 1));
        llm->rotary_positions += llm->max_position * (int64_t)MIN(MAX(factor, 1), 64);
    }
    llm->latent_attention = has_trait(reader, LATENT_ATTENTION | COMPRESSED_ATTENTION);
    const bool divides = llm->hidden_size % llm->attention_heads == 0;
    llm->head_dim = field_count_or(fields, "qk_rope_head_dim head_dim attention_head_dim",
                                   MAX_HEADS, reader->family->head_dim);
    if (llm->head_dim == 0) {
        llm->head_dim = divides ? llm->hidden_size / llm->attention_heads
                                : field_count(fields, "head_dim", MAX_HEADS);
    }
}

/* The mergers that turn each square of patches into a token: one at the end, and in Qwen3-VL one
 * after each of several layers. */
static int64_t merger_parameters(Fields *tower, int64_t merged_width, int64_t text_width)
{
    const int mergers = 1 + cJSON_GetArraySize(field_value(tower, "deepstack_visual_indexes"));
    return MIN(mergers, 16) * merged_width * (merged_width + text_width);
}

/* A vision encoder is a plain transformer. Its patch embedding and other projectors are left out.
 */
static void read_tower(const Fields *root, Llm *llm)
{
    static const char *const gated[] = {"pixtral", "gemma4_vision", "qwen2_5_vl"};
    KvsimError ignored;
    Fields tower = fields_of(field_value(root, "vision_config"), &ignored);
    llm->unsized_tower = field_value(root, "audio_config") != NULL;
    if (tower.object == NULL) {
        return;
    }
    const char *type = field_text(&tower, "model_type", llm->model_type);
    int64_t matrices = 2;
    for (size_t i = 0; i < COUNT_OF(gated); i++) {
        matrices += strcmp(type, gated[i]) == 0;
    }
    const int64_t layers =
        field_count(&tower, "num_hidden_layers depth vt_num_hidden_layers", MAX_LAYERS);
    const int64_t hidden = field_count(&tower, "hidden_size vt_hidden_size", MAX_WIDTH);
    const int64_t width = field_count(&tower, "intermediate_size vt_intermediate_size", MAX_WIDTH);
    const int64_t merged = field_count_or(&tower, "spatial_merge_size", 16, 0);
    const int64_t patch = field_count_or(&tower, "patch_size", MAX_HEADS, 0);
    const int64_t pixels = 3 * patch * patch * field_count_or(&tower, "temporal_patch_size", 16, 1);
    if (tower.failed) {
        llm->unsized_tower = true;
        return;
    }
    llm->tower_peak_elements =
        LARGEST_IMAGE_TOKENS * merged * merged * (2 * width + 4 * hidden + pixels);
    llm->tower_parameters = layers * hidden * (4 * hidden + matrices * width) +
                            merger_parameters(&tower, merged * merged * hidden, llm->hidden_size);
}

/* Gemma's small models look up a further embedding for each layer, and mix it into that layer. */
static void read_layer_embeddings(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    Llm *llm = reader->llm;
    const int64_t width = field_count_or(fields, "hidden_size_per_layer_input", MAX_WIDTH, 0);
    const int64_t rows =
        field_count_or(fields, "vocab_size_per_layer_input", MAX_VOCABULARY, llm->vocab_size);
    llm->layer_embedding_parameters = llm->layer_count * width * (rows + 3 * llm->hidden_size);
}

static void read_state_dtype(ConfigReader *reader)
{
    static const char keys[] = "mamba_ssm_dtype mamba_ssm_cache_dtype";
    const char *dtype =
        field_text(&reader->fields, keys, has_trait(reader, FLOAT32_STATE) ? "float32" : "auto");
    if (strcmp(dtype, "float32") == 0 || strcmp(dtype, "float16") == 0 ||
        strcmp(dtype, "bfloat16") == 0) {
        reader->llm->state_dtype = dtype;
    } else if (strcmp(dtype, "auto") != 0) {
        reader->llm->unread[LLM_STATE_DTYPE] =
            text_format(reader->arena, "cannot size a state whose \"%s\" is \"%.60s\"",
                        field_any(&reader->fields, keys)->string, dtype);
    }
}

static bool check_size(const Llm *llm, KvsimError *error)
{
    double parameters = 0;
    bool has_kv = false;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        has_kv |= llm->layers[i].kv_heads > 0 && !llm->layers[i].shares_kv;
        for (int module = 0; module < MODULE_COUNT; module++) {
            parameters += (double)llm->layers[i].parameters[module];
        }
    }
    if (!has_kv) {
        return FAIL(error, "this %s model has no attention layer, so it has no KV cache to size",
                    llm->model_type);
    }
    return (parameters <= (double)MAX_PARAMETERS && llm_parameters(llm) <= MAX_PARAMETERS) ||
           FAIL(error, "its sizes come to over 100 trillion parameters; check them");
}

static const cJSON *language_model_of(const cJSON *config)
{
    const Fields root = fields_of(config, NULL);
    const cJSON *nested = field_any(&root, "text_config llm_config language_config");
    return cJSON_IsObject(nested) ? nested : config;
}

bool llm_read(Arena *arena, const cJSON *config, const cJSON *quantization, Llm *llm,
              KvsimError *error)
{
    *llm = (Llm){0};
    Fields root = fields_of(config, error);
    ConfigReader reader = {arena, fields_of(language_model_of(config), error), NULL, llm};
    Fields *text = &reader.fields;
    if (cJSON_GetArraySize(text->object) > MAX_CONFIG_KEYS) {
        return FAIL(error, "not a Hugging Face config: it has over %d keys", MAX_CONFIG_KEYS);
    }
    text->was_read = ARENA_ARRAY(arena, bool, MAX_CONFIG_KEYS);
    reader.family = read_family(&reader, &root);
    if (reader.family == NULL) {
        return false;
    }
    llm->model_type = reader.family->model_type;
    read_dimensions(&reader);
    llm->layers = ARENA_ARRAY(arena, LlmLayer, llm->layer_count);
    layers_read(&reader);
    read_state_dtype(&reader);
    read_tower(&root, llm);
    read_layer_embeddings(&reader);
    llm->tied_embeddings =
        field_flag(text, "tie_word_embeddings",
                   field_flag(&root, "tie_word_embeddings", has_trait(&reader, TIED_BY_DEFAULT)));
    llm->dtype =
        field_text(text, "dtype torch_dtype", field_text(&root, "dtype torch_dtype", NULL));
    llm->hub_name = cJSON_GetStringValue(field_value(&root, "_name_or_path"));
    const char *expert_dtype = field_text(text, "expert_dtype", NULL);
    if (text->failed || root.failed || !check_size(llm, error)) {
        return llm->unread[LLM_SHAPE] != NULL &&
               FAIL(error,
                    "%s. To simulate it, give --kv-blocks and --step-time in place of --model",
                    llm->unread[LLM_SHAPE]);
    }
    const char *const keys = "quantization_config compression_config";
    quantization_read(arena, field_any(field_any(&root, keys) != NULL ? &root : text, keys),
                      quantization, expert_dtype, llm);
    unread_keys_check(&reader);
    return true;
}

bool llm_parse_config(Arena *arena, const char *name, const char *text, size_t length,
                      cJSON **config, KvsimError *error)
{
    char *strict = text_copy(arena, text, length);
    blank_non_finite(strict, length);
    return json_parse(arena, name, strict, length, config, error);
}

/* A key that is added after another of the same name wins. vLLM's users put the keys of a
 * multimodal model's text at the top, so those reach it too. The catalogue's configs are flat, so
 * there "text_config" is the top. */
void llm_override_config(Arena *arena, cJSON *config, const cJSON *overrides)
{
    cJSON *text = (cJSON *)language_model_of(config);
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, overrides) {
        const char *text_key = text != config ? text->string : "text_config";
        if (strcmp(item->string, text_key) == 0 && cJSON_IsObject(item)) {
            const cJSON *inner = NULL;
            cJSON_ArrayForEach (inner, item) {
                (void)json_add_copy(arena, text, inner->string, inner);
            }
            continue;
        }
        (void)json_add_copy(arena, config, item->string, item);
        if (text != config) {
            (void)json_add_copy(arena, text, item->string, item);
        }
    }
}

bool llm_parse(Arena *arena, const char *name, const char *text, size_t length, Llm *llm,
               KvsimError *error)
{
    cJSON *config = NULL;
    if (!llm_parse_config(arena, name, text, length, &config, error)) {
        return false;
    }
    if (llm_read(arena, config, NULL, llm, error)) {
        size_t part = 0;
        while (part < LLM_PART_COUNT && llm->unread[part] == NULL) {
            part++;
        }
        llm->name = name;
        if (part == LLM_PART_COUNT) {
            return true;
        }
        error_set(error, KVSIM_BAD_INPUT, "%s", llm->unread[part]);
    }
    error_prefix(error, "%s", name);
    return false;
}
