/* Model sizes, and pools against what vLLM logged. */
#include <math.h>
#include <string.h>

#include "analysis/studies/size/size.h"
#include "tests/validate/validation.h"

static const char OPTIONS[] = "size hardware engine";

static void check_configs(Validation *validation)
{
    const cJSON *rows = read_rows(validation, "models/expected.csv");
    const cJSON *row = NULL;
    int exact = 0;
    double worst = 0;
    cJSON_ArrayForEach (row, rows) {
        const cJSON *size = run_study_on(
            validation, size_study,
            make_scenario(validation, OPTIONS, "\"model\": \"models/%s\"", cell_text(row, "file")));
        const double parameters = cell_number(row, "params_from_config");
        exact += json_number_at(size, "kv_bytes_per_token", 0) ==
                 cell_number(row, "kv_bytes_per_token_16bit");
        if (parameters > 0) {
            worst = MAX(worst, fabs(json_number_at(size, "parameters", 0) / parameters - 1));
        }
    }
    const int configs = cJSON_GetArraySize(rows);
    report(validation, "KV bytes per token, from Hugging Face configs", "exact", exact == configs,
           "%d of %d exact", exact, configs);
    report(validation, "Parameters", "within 1%", worst <= 0.01, "worst %.5f%%", 100 * worst);
}

/* The config that has a logged model's shape, or NULL. */
static const char *config_of(const char *model)
{
    static const char *const configs[][2] = {{"Llama-3.1-8B", "llama-3.1-8b"},
                                             {"Llama-3.3-70B", "llama-3.1-70b"},
                                             {"Qwen2.5-7B", "qwen2.5-7b-instruct"},
                                             {"Qwen3-30B-A3B", "qwen3-30b-a3b"},
                                             {"DeepSeek-V2-Lite", "deepseek-v2-lite"},
                                             {"Mixtral-8x7B", "mixtral-8x7b"},
                                             {"gpt-oss-20b", "gpt-oss-20b"}};
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        if (strstr(model, configs[i][0]) != NULL) {
            return configs[i][1];
        }
    }
    return NULL;
}

/* For compressed-tensors, only the model's name tells the format. */
static const char *quantization_of(const cJSON *row)
{
    const char *logged = cell_text(row, "quantization");
    if (strcmp(logged, "compressed-tensors") == 0) {
        return strstr(cell_text(row, "model"), "w8a8") != NULL ? "int8" : "fp8";
    }
    return *logged != '\0' ? logged : "auto";
}

static double pool_error(const Validation *validation, const cJSON *row, const char *config,
                         const char *gpu)
{
    static const char *const columns[][2] = {{"dtype", "dtype"},
                                             {"kv-cache-dtype", "kv_dtype"},
                                             {"tensor-parallel-size", "tp"},
                                             {"pipeline-parallel-size", "pp"},
                                             {"gpu-memory-utilization", "gpu_memory_utilization"},
                                             {"max-model-len", "max_model_len"},
                                             {"max-num-batched-tokens", "max_num_batched_tokens"},
                                             {"max-num-seqs", "max_num_seqs"}};
    Scenario *scenario = make_scenario(
        validation, OPTIONS,
        "\"model\": \"models/%s.json\", \"gpu\": \"%s\", \"engine\": \"vllm-0.19\"", config, gpu);
    set_option(scenario, "quantization", quantization_of(row));
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        set_option(scenario, columns[i][0], cell_text(row, columns[i][1]));
    }
    return json_number_at(run_study_on(validation, size_study, scenario), "kv_tokens", 0) /
               cell_number(row, "kv_tokens") -
           1;
}

static void check_pools(Validation *validation)
{
    const cJSON *rows = read_rows(validation, "measured/kv-blocks.csv");
    const cJSON *row = NULL;
    VECTOR(double) errors = {0};
    double worst = 0;
    double rtx_4090 = NAN;
    cJSON_ArrayForEach (row, rows) {
        const char *config = config_of(cell_text(row, "model"));
        if (config == NULL || strcmp(cell_text(row, "vllm_version"), "0.19.0") != 0) {
            continue;
        }
        if (strcmp(cell_text(row, "gpu"), "RTX 4090") == 0) {
            rtx_4090 = pool_error(validation, row, config, "rtx-4090");
        } else if (strcmp(cell_text(row, "group"), "h100-v0.19") == 0) {
            const double error = fabs(pool_error(validation, row, config, "h100-sxm"));
            VECTOR_PUSH(validation->arena, &errors, error);
            worst = MAX(worst, error);
        }
    }
    report(validation, "KV tokens that vLLM 0.19 logged on H100s", "within 2%",
           errors.count > 0 && worst <= 0.02, "%zu logs: median %.2f%%, worst %.2f%%", errors.count,
           100 * quantile_of(errors.items, errors.count, 0.5), 100 * worst);
    report(validation, "The RTX 4090's 2,588 blocks", "within 5%", fabs(rtx_4090) <= 0.05,
           "%+.1f%%", 100 * rtx_4090);
}

void check_memory(Validation *validation)
{
    check_configs(validation);
    check_pools(validation);
}
