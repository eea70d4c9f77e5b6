/* Every checkpoint format says the same three things in its own way: a format for all matrices,
 * other formats for some, and those that it left alone. They are applied in that order. */
#include "models/config/quantization.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "models/config/module_names.h"
#include "models/config/reader.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    MAX_DISTINCT_FORMATS = 16
};

/* bitsandbytes can quantize its scales too: 8 bits for 64 weights, and 32 for 256 of those. */
static const double DOUBLE_QUANTIZED_BITS = 4 + 8.0 / 64 + 32.0 / (64 * 256);

/* A group size of -1 is one scale for a whole row. */
static double grouped_bits(Fields *fields, const char *bits_keys, double default_group,
                           bool zero_points)
{
    const double bits = (double)field_count(fields, bits_keys, 32);
    const double group = field_number(fields, "group_size", -1, 1e6, default_group);
    return bits >= 16 ? 0 : bits + (group >= 1 ? (16 + (zero_points ? bits : 0)) / group : 0);
}

static int32_t scale_block_side(const Fields *fields, const char *key)
{
    const double side = cJSON_GetNumberValue(cJSON_GetArrayItem(field_value(fields, key), 0));
    return side >= 1 && side <= 4096 ? (int32_t)side : 0;
}

static bool set_listed(ModuleFinder *finder, const cJSON *list, WeightFormat format,
                       KvsimError *error)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        const char *pattern = cJSON_GetStringValue(item);
        if (pattern != NULL && strcmp(pattern, "Linear") == 0) {
            modules_set_all_formats(finder->llm, format);
        } else if (pattern != NULL && !modules_set_format(finder, pattern, format, error)) {
            return false;
        }
    }
    return true;
}

/* ---- compressed-tensors: groups of modules, each with a scheme ---- */

static bool read_scheme(const cJSON *group, WeightFormat *format, KvsimError *error)
{
    Fields weights = fields_of(json_at(group, "weights"), error);
    *format = PLAIN_WEIGHTS;
    if (!cJSON_IsObject(weights.object)) {
        return true;
    }
    const bool narrow_inputs = cJSON_IsObject(json_at(group, "input_activations"));
    const bool is_float = strcmp(field_text(&weights, "type", "int"), "float") == 0;
    const int64_t bits = field_count(&weights, "num_bits", 32);
    const bool has_mx_scales = field_number(&weights, "group_size", -1, 1e6, 0) == 32;
    if (is_float && bits < 16) {
        const char *name =
            bits >= 8 ? (has_mx_scales ? "mxfp8" : "fp8") : (has_mx_scales ? "mxfp4" : "nvfp4");
        (void)weight_format_named(name, format, error);
        format->experts_only = false;
        format->math = narrow_inputs || has_mx_scales ? format->math : MATH_PLAIN;
        format->scale_block = scale_block_side(&weights, "block_structure");
    } else if (bits < 16) {
        const bool zero_points = !field_flag(&weights, "symmetric", true);
        *format = (WeightFormat){.name = bits >= 8 ? "int8" : "int4",
                                 .bits = grouped_bits(&weights, "num_bits", 0, zero_points),
                                 .math = narrow_inputs && bits >= 8 ? MATH_INT8 : MATH_PLAIN};
    }
    return !weights.failed;
}

/* A group that names its modules wins over one that takes every "Linear". */
static bool read_groups(ModuleFinder *finder, const cJSON *groups, KvsimError *error)
{
    for (int named_pass = 0; named_pass <= 1; named_pass++) {
        const cJSON *group = NULL;
        cJSON_ArrayForEach (group, groups) {
            const cJSON *targets = json_at(group, "targets");
            const char *first = cJSON_GetStringValue(cJSON_GetArrayItem(targets, 0));
            const bool named = first != NULL && strcmp(first, "Linear") != 0;
            WeightFormat format;
            if (named != named_pass) {
                continue;
            }
            if (!read_scheme(group, &format, error) ||
                !set_listed(finder, targets, format, error)) {
                return false;
            }
            if (first == NULL) {
                modules_set_all_formats(finder->llm, format);
            }
        }
    }
    return true;
}

/* ---- Formats for single modules ---- */

/* AMD's Quark names a type for the weights, or a list of stages of which the last is stored. */
static bool read_quark_scheme(const cJSON *scheme, WeightFormat *format, KvsimError *error)
{
    const cJSON *weight = json_at(scheme, "weight");
    if (cJSON_IsArray(weight)) {
        weight = cJSON_GetArrayItem(weight, cJSON_GetArraySize(weight) - 1);
    }
    const char *type = json_string_at(weight, "dtype", "none");
    const char *name = strcmp(type, "fp4") == 0        ? "mxfp4"
                       : text_starts_with(type, "fp8") ? "fp8"
                       : strcmp(type, "uint4") == 0    ? "int4"
                                                       : type;
    if (!weight_format_named(name, format, error)) {
        return false;
    }
    format->experts_only = false;
    return true;
}

/* ModelOpt gives a module an algorithm, Quark a type, and GPTQ and AutoRound a width. */
static bool read_module_format(const cJSON *entry, WeightFormat *format, KvsimError *error)
{
    Fields fields = fields_of(entry, error);
    const char *algorithm = field_text(&fields, "quant_algo", NULL);
    if (algorithm != NULL) {
        return weight_format_named(algorithm, format, error);
    }
    if (field_value(&fields, "weight") != NULL) {
        return read_quark_scheme(entry, format, error);
    }
    if (field_value(&fields, "bits") != NULL) {
        format->bits = grouped_bits(&fields, "bits", 128, true);
    }
    return !fields.failed;
}

/* The first pattern that matches a module decides, so they are applied from the last. GPTQ's are
 * regular expressions after "+:", or after "-:" to leave modules alone. */
static bool read_module_formats(ModuleFinder *finder, const cJSON *modules, WeightFormat base,
                                KvsimError *error)
{
    const cJSON *first = modules != NULL ? modules->child : NULL;
    for (const cJSON *entry = first != NULL ? first->prev : NULL; entry != NULL;
         entry = entry != first ? entry->prev : NULL) {
        const char *pattern = entry->string != NULL ? entry->string : "";
        WeightFormat format = text_starts_with(pattern, "-:") ? PLAIN_WEIGHTS : base;
        if (strcmp(modules->string, "dynamic") == 0) {
            const bool signed_key = pattern[0] != '\0' && pattern[1] == ':';
            pattern = text_format(finder->arena, "re:%s", pattern + (signed_key ? 2 : 0));
        }
        if (!read_module_format(entry, &format, error) ||
            !modules_set_format(finder, pattern, format, error)) {
            return false;
        }
    }
    return true;
}

/* ---- A whole description ---- */

static bool is_mixed(const Fields *config)
{
    return strcasecmp(json_string_at(config->object, "quant_algo", ""), "MIXED_PRECISION") == 0;
}

/* A mixed checkpoint lists all that it quantizes, unless it was made from one in FP8. */
static bool read_base_format(Fields *config, WeightFormat *format)
{
    const bool may_name_none =
        is_mixed(config) || field_value(config, "kv_cache_quant_algo") != NULL;
    const char *method =
        field_text(config, is_mixed(config) ? "quant_method" : "quant_algo quant_method",
                   may_name_none ? "none" : NULL);
    if (method == NULL) {
        fields_fail(config, "\"quant_method\" is missing; add it");
        return false;
    }
    if (strcmp(method, "quark") == 0) {
        return read_quark_scheme(field_value(config, "global_quant_config"), format, config->error);
    }
    if (strcmp(method, "compressed-tensors") == 0 ||
        (is_mixed(config) && text_starts_with(method, "modelopt"))) {
        method = "none";
    }
    if (!weight_format_named(method, format, config->error)) {
        return false;
    }
    if (field_any(config, "bits w_bit") != NULL) {
        format->bits = grouped_bits(config, "bits w_bit", 128, true);
    }
    if (field_flag(config, "load_in_8bit", false)) {
        format->bits = 8;
    }
    if (field_flag(config, "bnb_4bit_use_double_quant", false) && format->bits < 8) {
        format->bits = DOUBLE_QUANTIZED_BITS;
    }
    format->scale_block = scale_block_side(config, "weight_block_size");
    return !config->failed;
}

/* DeepSeek V4 and MiMo keep the experts of an FP8 checkpoint in 4 bits. */
static bool set_expert_format(Llm *llm, const char *dtype, KvsimError *error)
{
    WeightFormat experts;
    if (dtype == NULL || strcmp(dtype, "fp8") == 0) {
        return true;
    }
    if (!weight_format_named(strcmp(dtype, "fp4") == 0 ? "mxfp4" : dtype, &experts, error)) {
        return false;
    }
    experts.experts_only = true;
    modules_set_all_formats(llm, experts);
    return true;
}

/* GPTQ may list all that it quantized in each layer, in groups or not. */
static bool set_only_listed(ModuleFinder *finder, const cJSON *list, WeightFormat format,
                            KvsimError *error)
{
    if (cJSON_GetArraySize(list) > 0) {
        modules_set_all_formats(finder->llm, PLAIN_WEIGHTS);
    }
    const cJSON *group = NULL;
    cJSON_ArrayForEach (group, list) {
        if (!set_listed(finder, group, format, error)) {
            return false;
        }
    }
    return set_listed(finder, list, format, error);
}

/* What a mixed checkpoint excludes keeps the format that it had before. */
static bool read_exclusions(ModuleFinder *finder, const Fields *config)
{
    static const char *const keys[] = {"ignore",         "exclude_modules",
                                       "exclude",        "modules_to_not_convert",
                                       "ignored_layers", "llm_int8_skip_modules"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const cJSON *list = field_value(config, keys[i]);
        if (list != NULL && !cJSON_IsArray(list)) {
            return FAIL(config->error, "\"%s\" must be a list of module names", keys[i]);
        }
        if (!is_mixed(config) && !set_listed(finder, list, PLAIN_WEIGHTS, config->error)) {
            return false;
        }
    }
    return true;
}

/* A format that kvsim knows may still choose its modules by a key that it does not. */
static bool check_unread_keys(const Fields *config)
{
    static const char *const choosing[] = {"*modules*",  "*layers*", "*skip*",
                                           "*ignor*",    "*exclu*",  "layer_type_quant*",
                                           "weight_bits"};
    const cJSON *item = NULL;
    size_t position = 0;
    cJSON_ArrayForEach (item, config->object) {
        const bool is_unread = !config->was_read[position++] && field_is_set(item) &&
                               strcmp(item->string, "packed_modules_mapping") != 0;
        for (size_t i = 0; is_unread && i < COUNT_OF(choosing); i++) {
            if (fnmatch(choosing[i], item->string, 0) == 0) {
                return FAIL(config->error, "cannot size a checkpoint that sets \"%.60s\"",
                            item->string);
            }
        }
    }
    return strcmp(json_string_at(config->object, "sparsity_config.format", "dense"), "dense") ==
               0 ||
           FAIL(config->error, "cannot size the sparse weights of its \"sparsity_config\"");
}

static bool read_weights(ModuleFinder *finder, Fields *config, const char *expert_dtype)
{
    KvsimError *error = config->error;
    const int keys = cJSON_GetArraySize(config->object);
    WeightFormat base;
    if (!cJSON_IsObject(config->object) || keys > MAX_CONFIG_KEYS) {
        return FAIL(error, "it must be an object of at most %d keys", MAX_CONFIG_KEYS);
    }
    config->was_read = ARENA_ARRAY(finder->arena, bool, MAX_CONFIG_KEYS);
    if (!read_base_format(config, &base)) {
        return false;
    }
    modules_set_all_formats(finder->llm, base);
    if (cJSON_IsTrue(field_value(config, "lm_head"))) {
        finder->llm->head_format = base;
    }
    const cJSON *modules =
        field_any(config, "quantized_layers layer_quant_config extra_config dynamic");
    const cJSON *groups =
        base.bits > 0 || modules != NULL ? NULL : field_value(config, "config_groups");
    return set_expert_format(finder->llm, field_text(config, "store_dtype", expert_dtype), error) &&
           set_only_listed(finder, field_value(config, "modules_in_block_to_quantize"), base,
                           error) &&
           read_groups(finder, groups, error) &&
           read_module_formats(finder, modules, base, error) && read_exclusions(finder, config) &&
           check_unread_keys(config);
}

/* The "kv_cache_scheme" of a plain FP8 checkpoint is a word that only says how its scales were
 * found. */
static void read_kv_dtype(Arena *arena, const cJSON *config, Llm *llm)
{
    const Fields fields = fields_of(config, NULL);
    const cJSON *scheme = field_value(&fields, "kv_cache_scheme");
    const char *name = cJSON_GetStringValue(field_value(&fields, "kv_cache_quant_algo"));
    if (cJSON_IsObject(scheme)) {
        name = text_format(arena, "%.20s%g", json_string_at(scheme, "type", "float"),
                           json_number_at(scheme, "num_bits", 0));
    } else if (name == NULL &&
               strcasecmp(json_string_at(config, "kv_cache_scheme", ""), "fp8") == 0) {
        name = "fp8";
    }
    if (name == NULL || strcasecmp(name, "none") == 0) {
        return;
    }
    if (strcasecmp(name, "fp8") == 0 || strcmp(name, "float8") == 0) {
        llm->kv_cache_dtype = "fp8";
    } else if (strcasecmp(name, "nvfp4") == 0 || strcmp(name, "float4") == 0) {
        llm->kv_cache_dtype = "nvfp4";
    } else {
        llm->unread[LLM_KV_DTYPE] =
            text_format(arena, "cannot size a KV cache whose \"%s\" is %.60s",
                        cJSON_IsObject(scheme) ? "kv_cache_scheme" : "kv_cache_quant_algo", name);
    }
}

/* The quantized format that the most parameters have. */
static WeightFormat main_format(const Llm *llm)
{
    WeightFormat formats[MAX_DISTINCT_FORMATS] = {PLAIN_WEIGHTS};
    double parameters[MAX_DISTINCT_FORMATS] = {0};
    size_t count = 1;
    size_t best = 0;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        for (int32_t k = 0; k < llm->layers[i].matrix_count; k++) {
            const LlmMatrix *matrix = &llm->layers[i].matrices[k];
            size_t at = 0;
            while (at < count && formats[at].bits != matrix->format.bits) {
                at++;
            }
            if (at == 0 || at == MAX_DISTINCT_FORMATS) {
                continue;
            }
            count = MAX(count, at + 1);
            formats[at] = matrix->format;
            parameters[at] += (double)(matrix->inputs * matrix->outputs) *
                              (double)(matrix->module == MODULE_EXPERTS ? llm->experts : 1);
            best = parameters[at] > parameters[best] ? at : best;
        }
    }
    return formats[best];
}

/* Names that are spelt in a way that kvsim does not know would leave every matrix plain. */
static bool check_found(const Fields *config, const Llm *llm)
{
    const cJSON *listed =
        field_any(config, "quantized_layers config_groups modules_in_block_to_quantize");
    return cJSON_GetArraySize(listed) == 0 || main_format(llm).bits > 0 ||
           FAIL(config->error, "its \"%s\" quantizes no module that kvsim knows", listed->string);
}

void quantization_read(Arena *arena, const cJSON *config, const cJSON *beside,
                       const char *expert_dtype, Llm *llm)
{
    const cJSON *nested = json_at(beside, "quantization");
    beside = nested != NULL ? nested : beside;
    read_kv_dtype(arena, beside, llm);
    read_kv_dtype(arena, config, llm);
    llm->head_format = PLAIN_WEIGHTS;
    /* Older ModelOpt checkpoints name only the method in their config. */
    const bool names_only_method =
        json_at(config, "quant_algo") == NULL &&
        strcmp(json_string_at(config, "quant_method", ""), "modelopt") == 0;
    const bool use_beside = beside != NULL && (config == NULL || names_only_method);
    KvsimError error;
    Fields fields = fields_of(use_beside ? beside : config, &error);
    ModuleFinder finder = {.arena = arena, .llm = llm};
    if (fields.object != NULL &&
        !(read_weights(&finder, &fields, expert_dtype) && check_found(&fields, llm))) {
        llm->unread[LLM_QUANTIZATION] =
            text_format(arena, "%s: %s",
                        use_beside ? "hf_quant_config.json" : "quantization_config", error.message);
        modules_set_all_formats(llm, PLAIN_WEIGHTS);
        llm->head_format = PLAIN_WEIGHTS;
    }
    llm->weights = main_format(llm);
}
