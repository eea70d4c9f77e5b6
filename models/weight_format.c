#include "models/weight_format.h"

#include <string.h>
#include <strings.h>

#include "models/fields.h"
#include "sim/base/numbers.h"

/* The 4-bit formats keep a scale for each group of weights: 16 bits for 128 of them, with a zero
 * point beside it in AWQ and GPTQ; 8 bits for 32 in MXFP4, and for 16 in NVFP4. */
static const WeightFormat formats[] = {
    {"none", 0, MATH_PLAIN, false, false, 0},
    {"fp8", 8, MATH_FP8, false, false, 0},
    {"int8", 8, MATH_INT8, false, false, 0},
    {"awq", 4 + 20.0 / 128, MATH_PLAIN, false, false, 0},
    {"gptq", 4 + 20.0 / 128, MATH_PLAIN, false, false, 0},
    {"mxfp4", 4 + 8.0 / 32, MATH_PLAIN, true, false, 0},
    {"nvfp4", 4 + 8.0 / 16, MATH_PLAIN, false, false, 0},
    {"bitsandbytes", 4 + 32.0 / 64, MATH_PLAIN, false, false, 0},
};

static const char *const aliases[][2] = {
    {"awq_marlin", "awq"}, {"gptq_marlin", "gptq"},   {"fbgemm_fp8", "fp8"},
    {"w8a8", "int8"},      {"modelopt_fp4", "nvfp4"},
};

bool weight_format_named(const char *name, WeightFormat *format, KvsimError *error)
{
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        name = strcasecmp(name, aliases[i][0]) == 0 ? aliases[i][1] : name;
    }
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcasecmp(name, formats[i].name) == 0) {
            *format = formats[i];
            return true;
        }
    }
    return FAIL(error,
                "cannot size weights quantized as \"%.60s\"; the formats are fp8, int8, awq, gptq, "
                "mxfp4, nvfp4 and bitsandbytes",
                name);
}

/* A group size of -1 is one scale for a whole row. */
static double grouped_bits(Fields *fields, const char *bits_keys, double group_fallback,
                           bool zero_points)
{
    const double bits = (double)field_count(fields, bits_keys, 16);
    const double group = field_number(fields, "group_size", -1, 1e6, group_fallback);
    return bits + (group >= 1 ? (16 + (zero_points ? bits : 0)) / group : 0);
}

/* Its first group of layers stands for all of them. */
static bool read_compressed_tensors(Fields *config, WeightFormat *format)
{
    const Fields group = {cJSON_GetArrayItem(field_value(config, "config_groups"), 0), NULL, false};
    Fields weights = {field_value(&group, "weights"), config->error, false};
    if (weights.object == NULL) {
        *format = formats[0];
        return true;
    }
    const bool is_float = strcmp(field_text(&weights, "type", "int"), "float") == 0;
    const double bits =
        grouped_bits(&weights, "num_bits", 0, !field_flag(&weights, "symmetric", true));
    const bool eight_bit = bits >= 8 && bits < 16;
    if (is_float && !eight_bit) {
        return !weights.failed && weight_format_named("nvfp4", format, config->error);
    }
    const bool narrow_inputs = field_value(&group, "input_activations") != NULL;
    *format = (WeightFormat){.name = is_float ? "fp8" : eight_bit ? "int8" : "int4", .bits = bits};
    if (eight_bit && narrow_inputs) {
        format->math = is_float ? MATH_FP8 : MATH_INT8;
    }
    return !weights.failed;
}

static bool read_format(Fields *config, WeightFormat *format)
{
    const char *method = field_text(config, "quant_algo quant_method", NULL);
    if (method == NULL) {
        fields_fail(config, "\"quant_method\" is missing; add it");
        return false;
    }
    if (strcmp(method, "compressed-tensors") == 0) {
        return read_compressed_tensors(config, format);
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
    return !config->failed;
}

/* Whether a name or a pattern covers a text layer's attention. Its output matrix stands for the
 * others, where they are listed one by one. */
static bool names_attention(const char *module)
{
    static const char *const elsewhere[] = {"vis", "audio", "mtp"};
    static const char *const endings[] = {"", "*", ".*", ".o_proj", ".out_proj"};
    const char *attention = strstr(module, "_attn");
    bool named = false;
    for (size_t i = 0; attention != NULL && i < COUNT_OF(endings); i++) {
        named |= strcmp(attention + strlen("_attn"), endings[i]) == 0;
    }
    for (size_t i = 0; i < COUNT_OF(elsewhere); i++) {
        named &= strstr(module, elsewhere[i]) == NULL;
    }
    return named;
}

/* An entry with a number in it is of one layer, and any other of all of them. */
static double plain_attention_share(const Fields *config, int64_t layer_count)
{
    const cJSON *excluded =
        field_any(config, "ignore exclude_modules modules_to_not_convert ignored_layers");
    const cJSON *item = NULL;
    double share = 0;
    cJSON_ArrayForEach (item, excluded) {
        const char *module = cJSON_GetStringValue(item);
        if (module != NULL && names_attention(module)) {
            share += strpbrk(module, "0123456789") != NULL ? 1 / (double)layer_count : 1;
        }
    }
    return MIN(share, 1);
}

bool weight_format_of_config(const cJSON *config, int64_t layer_count, WeightFormat *format,
                             KvsimError *error)
{
    Fields fields = {config, error, false};
    *format = formats[0];
    if (config == NULL || read_format(&fields, format)) {
        format->plain_attention_share = plain_attention_share(&fields, layer_count);
        format->quantizes_kv = field_any(&fields, "kv_cache_scheme kv_cache_quant_algo") != NULL;
        return true;
    }
    error_prefix(error, "quantization_config");
    return false;
}
