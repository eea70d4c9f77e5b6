/* Every checkpoint format says the same three things in its own way: a format for all matrices,
 * other formats for some, and those that it left alone. They are applied in that order. */
#include "models/config/quantization.h"

#include <string.h>
#include <strings.h>

#include "models/config/module_names.h"
#include "models/fields.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    MAX_DISTINCT_FORMATS = 16
};

/* A group size of -1 is one scale for a whole row. */
static double grouped_bits(Fields *fields, const char *bits_keys, double default_group,
                           bool zero_points)
{
    const double bits = (double)field_count(fields, bits_keys, 32);
    const double group = field_number(fields, "group_size", -1, 1e6, default_group);
    return bits >= 16 ? 0 : bits + (group >= 1 ? (16 + (zero_points ? bits : 0)) / group : 0);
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

/* AMD's Quark names a type for the weights. */
static bool read_quark_scheme(const cJSON *scheme, WeightFormat *format, KvsimError *error)
{
    const char *type = json_string_at(scheme, "weight.dtype", "none");
    const char *name = strcmp(type, "fp4") == 0       ? "mxfp4"
                       : strncmp(type, "fp8", 3) == 0 ? "fp8"
                       : strcmp(type, "uint4") == 0   ? "int4"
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

/* GPTQ's keys are regular expressions after "+:", or after "-:" to leave modules alone. */
static bool read_module_formats(ModuleFinder *finder, const cJSON *modules, WeightFormat base,
                                KvsimError *error)
{
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, modules) {
        const char *pattern = entry->string != NULL ? entry->string : "";
        WeightFormat format = strncmp(pattern, "-:", 2) == 0 ? PLAIN_WEIGHTS : base;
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
    const char *method =
        field_text(config, is_mixed(config) ? "quant_method" : "quant_algo quant_method",
                   is_mixed(config) ? "none" : NULL);
    if (method == NULL) {
        fields_fail(config, "\"quant_method\" is missing; add it");
        return false;
    }
    if (strcmp(method, "quark") == 0) {
        return read_quark_scheme(field_value(config, "global_quant_config"), format, config->error);
    }
    if (strcmp(method, "compressed-tensors") == 0 ||
        (is_mixed(config) && strncmp(method, "modelopt", strlen("modelopt")) == 0)) {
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
    const double side =
        cJSON_GetNumberValue(cJSON_GetArrayItem(field_value(config, "weight_block_size"), 0));
    format->scale_block = side >= 1 && side <= 4096 ? (int32_t)side : 0;
    return !config->failed;
}

static void set_expert_format(Llm *llm, const char *expert_dtype)
{
    WeightFormat experts;
    if (expert_dtype != NULL && strcmp(expert_dtype, "fp4") == 0 &&
        weight_format_named("mxfp4", &experts, &(KvsimError){0})) {
        modules_set_all_formats(llm, experts);
    }
}

static bool read_weights(ModuleFinder *finder, Fields *config, const char *expert_dtype)
{
    KvsimError *error = config->error;
    WeightFormat base;
    if (!read_base_format(config, &base)) {
        return false;
    }
    modules_set_all_formats(finder->llm, base);
    set_expert_format(finder->llm, expert_dtype);
    if (cJSON_IsTrue(field_value(config, "lm_head"))) {
        finder->llm->head_format = base;
    }
    const cJSON *modules =
        field_any(config, "quantized_layers layer_quant_config extra_config dynamic");
    const cJSON *groups =
        base.bits > 0 || modules != NULL ? NULL : field_value(config, "config_groups");
    if (!read_groups(finder, groups, error) || !read_module_formats(finder, modules, base, error)) {
        return false;
    }
    /* What a mixed checkpoint excludes keeps the format that it had before. */
    static const char *const exclusions[] = {"ignore",         "exclude_modules",
                                             "exclude",        "modules_to_not_convert",
                                             "ignored_layers", "llm_int8_skip_modules"};
    for (size_t i = 0; !is_mixed(config) && i < COUNT_OF(exclusions); i++) {
        if (!set_listed(finder, field_value(config, exclusions[i]), PLAIN_WEIGHTS, error)) {
            return false;
        }
    }
    return true;
}

static const char *asked_kv_dtype(const cJSON *config, const char *otherwise)
{
    const Fields fields = fields_of(config, NULL);
    const cJSON *scheme = field_any(&fields, "kv_cache_scheme kv_cache_quant_algo");
    const char *name = cJSON_GetStringValue(scheme);
    const double bits = name == NULL                     ? json_number_at(scheme, "num_bits", 0)
                        : strcasecmp(name, "fp8") == 0   ? 8
                        : strcasecmp(name, "nvfp4") == 0 ? 4
                                                         : 0;
    return bits == 8 ? "fp8" : bits == 4 ? "nvfp4" : otherwise;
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

void quantization_read(Arena *arena, const cJSON *config, const cJSON *beside,
                       const char *expert_dtype, Llm *llm)
{
    const cJSON *nested = json_at(beside, "quantization");
    beside = nested != NULL ? nested : beside;
    llm->kv_cache_dtype = asked_kv_dtype(config, asked_kv_dtype(beside, llm->kv_cache_dtype));
    llm->head_format = PLAIN_WEIGHTS;
    /* Older ModelOpt checkpoints name only the method in their config. */
    const bool names_only_method =
        json_at(config, "quant_algo") == NULL &&
        strcmp(json_string_at(config, "quant_method", ""), "modelopt") == 0;
    const bool use_beside = beside != NULL && (config == NULL || names_only_method);
    KvsimError error;
    Fields fields = fields_of(use_beside ? beside : config, &error);
    ModuleFinder finder = {.arena = arena, .llm = llm};
    if (fields.object != NULL && !read_weights(&finder, &fields, expert_dtype)) {
        llm->unread_quantization =
            text_format(arena, "%s: %s",
                        use_beside ? "hf_quant_config.json" : "quantization_config", error.message);
        modules_set_all_formats(llm, PLAIN_WEIGHTS);
        llm->head_format = PLAIN_WEIGHTS;
    }
    llm->weights = main_format(llm);
}
