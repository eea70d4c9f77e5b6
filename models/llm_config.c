/* Reads a Hugging Face config.json, as far as its layers, which layers.c reads. */
#include <string.h>

#include "models/layers.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

#define MAX_PARAMETERS INT64_C(100000000000000)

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
            if (text[at] == words[i][0] && strncmp(text + at, words[i], strlen(words[i])) == 0) {
                memset(text + at, ' ', strlen(words[i]));
                memset(text + at, '"', 2);
            }
        }
        in_string = text[at] == '"';
    }
}

static const ModelFamily *read_family(Fields *text, Fields *root)
{
    const char *type = field_text(text, "model_type", field_text(root, "model_type", NULL));
    const char *architecture =
        cJSON_GetStringValue(cJSON_GetArrayItem(field_value(root, "architectures"), 0));
    if (type == NULL && architecture == NULL) {
        fields_fail(text,
                    "not a Hugging Face config: it has no \"model_type\" (such as \"llama\")");
        return NULL;
    }
    const ModelFamily *family =
        type != NULL ? family_of_type(type) : family_of_architecture(architecture);
    if (family == NULL) {
        fields_fail(
            text,
            "cannot size the architecture %.60s (model_type \"%.60s\"). To simulate it, give "
            "--kv-blocks and --step-time, or set \"model_type\" to one that is built alike",
            architecture != NULL ? architecture : type, type != NULL ? type : "");
    }
    return family;
}

static void refuse_if_set(ConfigReader *reader, const char *key)
{
    const cJSON *value = field_value(&reader->fields, key);
    if (value != NULL && !cJSON_IsFalse(value) && cJSON_GetNumberValue(value) != 0) {
        fields_fail(&reader->fields, "cannot size a %s model that sets \"%s\"",
                    reader->family->model_type, key);
    }
}

/* Features that change a known architecture's size in ways that are not worked out here. */
static void refuse_unsized_features(ConfigReader *reader)
{
    static const char *const keys[] = {
        "num_kv_shared_layers", "hidden_size_per_layer_input", "moe_latent_size",   "index_topk",
        "block_configs",        "cross_attention_layers",      "is_encoder_decoder"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        refuse_if_set(reader, keys[i]);
    }
    if (!has_trait(reader, LATENT_ATTENTION)) {
        refuse_if_set(reader, "kv_lora_rank");
    }
}

/* The longest context, which linear, dynamic and YaRN scaling stretch. */
static int64_t read_max_position(ConfigReader *reader)
{
    const bool gemma_3 = has_trait(reader, GEMMA_3_DEFAULTS);
    const int64_t trained = field_count_or(&reader->fields, "max_position_embeddings",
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

static int64_t count_or_gemma_default(ConfigReader *reader, const char *key, int64_t most,
                                      int64_t gemma_default)
{
    return has_trait(reader, GEMMA_3_DEFAULTS)
               ? field_count_or(&reader->fields, key, most, gemma_default)
               : field_count(&reader->fields, key, most);
}

static void read_dimensions(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    Llm *llm = reader->llm;
    llm->layer_count = field_count(fields, "num_hidden_layers", MAX_LAYERS);
    llm->hidden_size = field_count(fields, "hidden_size", MAX_WIDTH);
    llm->attention_heads = count_or_gemma_default(reader, "num_attention_heads", MAX_HEADS, 8);
    llm->vocab_size = count_or_gemma_default(reader, "vocab_size", MAX_VOCABULARY, 262208);
    llm->max_position = read_max_position(reader);
    llm->latent_attention = has_trait(reader, LATENT_ATTENTION);
    const bool divides = llm->hidden_size % llm->attention_heads == 0;
    llm->head_dim = field_count_or(fields, "qk_rope_head_dim head_dim attention_head_dim",
                                   MAX_HEADS, reader->family->head_dim);
    if (llm->head_dim == 0) {
        llm->head_dim = divides ? llm->hidden_size / llm->attention_heads
                                : field_count(fields, "head_dim", MAX_HEADS);
    }
}

/* A vision encoder is a plain transformer. Its patch embedding and projector are left out. */
static void read_tower(const Fields *root, Llm *llm)
{
    static const char *const gated[] = {"pixtral", "gemma4_vision", "qwen2_5_vl"};
    KvsimError ignored;
    Fields tower = {field_value(root, "vision_config"), &ignored, false};
    llm->unsized_tower = field_value(root, "audio_config") != NULL;
    if (tower.object == NULL) {
        return;
    }
    const char *type = field_text(&tower, "model_type", llm->model_type);
    int64_t matrices = 2;
    for (size_t i = 0; i < COUNT_OF(gated); i++) {
        matrices += strcmp(type, gated[i]) == 0;
    }
    const int64_t layers = field_count(&tower, "num_hidden_layers depth", MAX_LAYERS);
    const int64_t hidden = field_count(&tower, "hidden_size", MAX_WIDTH);
    const int64_t width = field_count(&tower, "intermediate_size", MAX_WIDTH);
    llm->unsized_tower |= tower.failed;
    llm->tower_parameters = tower.failed ? 0 : layers * hidden * (4 * hidden + matrices * width);
}

static bool read_config(Arena *arena, const cJSON *document, Llm *llm, KvsimError *error)
{
    Fields root = {document, error, false};
    const cJSON *nested = field_any(&root, "text_config llm_config language_config");
    ConfigReader reader = {.fields = {cJSON_IsObject(nested) ? nested : document, error, false},
                           .llm = llm};
    Fields *text = &reader.fields;
    reader.family = read_family(text, &root);
    if (reader.family == NULL) {
        return false;
    }
    llm->model_type = reader.family->model_type;
    refuse_unsized_features(&reader);
    read_dimensions(&reader);
    llm->layers = ARENA_ARRAY(arena, LlmLayer, llm->layer_count);
    layers_read(&reader);
    read_tower(&root, llm);
    llm->tied_embeddings =
        field_flag(text, "tie_word_embeddings",
                   field_flag(&root, "tie_word_embeddings", has_trait(&reader, TIED_BY_DEFAULT)));
    llm->dtype =
        field_text(text, "dtype torch_dtype", field_text(&root, "dtype torch_dtype", NULL));
    const char *const keys = "quantization_config compression_config";
    const cJSON *quantization = field_any(field_any(&root, keys) != NULL ? &root : text, keys);
    return !text->failed && !root.failed &&
           weight_format_of_config(quantization, llm->layer_count, &llm->weights, error);
}

static bool check_size(const Llm *llm, KvsimError *error)
{
    if (llm_count_layers(llm, MIXER_FULL) + llm_count_layers(llm, MIXER_SLIDING) == 0) {
        return FAIL(error, "this %s model has no attention layer, so it has no KV cache to size",
                    llm->model_type);
    }
    return llm_parameters(llm) <= MAX_PARAMETERS ||
           FAIL(error, "its sizes come to over 100 trillion parameters; check them");
}

bool llm_parse(Arena *arena, const char *name, const char *text, size_t length, Llm *llm,
               KvsimError *error)
{
    char *strict = text_copy(arena, text, length);
    blank_non_finite(strict, length);
    cJSON *document = NULL;
    if (!json_parse(arena, name, strict, length, &document, error)) {
        return false;
    }
    *llm = (Llm){.name = name};
    if (read_config(arena, document, llm, error) && check_size(llm, error)) {
        return true;
    }
    error_prefix(error, "%s", name);
    return false;
}
