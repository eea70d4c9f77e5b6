#include "models/config/families.h"

#include <ctype.h>
#include <string.h>

#include "sim/base/numbers.h"

enum {
    QWEN_2 = QKV_BIAS | OPT_IN_WINDOW,
    QWEN_3 = QK_NORM | OPT_IN_WINDOW,
    QWEN_HYBRID = QWEN_3 | GATED_QUERY | DELTA_NET,
    GEMMA_2 = TIED_BY_DEFAULT | FOUR_NORMS,
    DEEPSEEK = LATENT_ATTENTION | HAS_EXPERTS
};

static const ModelFamily families[] = {
    {"bamba", MAMBA_2, 0, 0},
    {"cohere", TIED_BY_DEFAULT, 0, 0},
    {"cohere2", TIED_BY_DEFAULT, 4, 0},
    {"deepseek", HAS_EXPERTS, 0, 0},
    {"deepseek_v2", DEEPSEEK, 0, 0},
    {"deepseek_v3", DEEPSEEK, 0, 0},
    {"deepseek_v32", DEEPSEEK | INDEXER, 0, 0},
    {"deepseek_v4", HAS_EXPERTS | COMPRESSED_ATTENTION, 0, 0},
    {"ernie4_5", TIED_BY_DEFAULT, 0, 0},
    {"ernie4_5_moe", TIED_BY_DEFAULT | HAS_EXPERTS, 0, 0},
    {"gemma", TIED_BY_DEFAULT, 0, 256},
    {"gemma2", GEMMA_2, 2, 256},
    {"gemma3", GEMMA_2 | QK_NORM | GEMMA_3_DEFAULTS, 6, 256},
    {"gemma4", GEMMA_2 | QK_NORM | HAS_EXPERTS, 6, 256},
    {"glm", 0, 0, 128},
    {"glm4", FOUR_NORMS, 0, 128},
    {"glm4_moe", HAS_EXPERTS, 0, 0},
    {"glm4_moe_lite", DEEPSEEK, 0, 0},
    {"glm4v", FOUR_NORMS, 0, 128},
    {"glm4v_moe", HAS_EXPERTS, 0, 0},
    {"glm_moe_dsa", DEEPSEEK | INDEXER, 0, 0},
    {"gpt_neox", UNGATED_FEED | QKV_BIAS, 0, 0},
    {"gpt_oss", HAS_EXPERTS | EXPERT_BIAS, 2, 64},
    {"granite", 0, 0, 0},
    {"granitemoe", HAS_EXPERTS, 0, 0},
    {"granitemoehybrid", HAS_EXPERTS | MAMBA_2, 0, 0},
    {"internlm2", 0, 0, 0},
    {"internlm3", 0, 0, 0},
    {"kimi_k2", DEEPSEEK, 0, 0},
    {"kimi_linear", DEEPSEEK | KIMI_DELTA | FLOAT32_STATE, 0, 0},
    {"llama", 0, 0, 0},
    {"llama4", HAS_EXPERTS | CHUNKED_ATTENTION | ONE_SHARED_EXPERT, 4, 128},
    {"mimo", QWEN_2, 0, 0},
    {"mimo_v2", HAS_EXPERTS, 0, 0},
    {"mimo_v2_flash", HAS_EXPERTS, 0, 0},
    {"minimax_m2", HAS_EXPERTS | WHOLE_QK_NORM, 0, 0},
    {"minimax_m3", HAS_EXPERTS | QK_NORM | BLOCK_INDEXER, 0, 0},
    {"minimax_m3_vl", HAS_EXPERTS | QK_NORM | BLOCK_INDEXER, 0, 0},
    {"ministral", 0, 0, 0},
    {"ministral3", 0, 0, 0},
    {"mistral", 0, 0, 0},
    {"mistral4", DEEPSEEK, 0, 0},
    {"mixtral", HAS_EXPERTS, 0, 0},
    {"nemotron", UNGATED_FEED, 0, 0},
    {"nemotron-nas", SEARCHED_BLOCKS, 0, 0},
    {"nemotron_h", UNGATED_FEED | HAS_EXPERTS | MAMBA_2 | SINGLE_BLOCKS | FLOAT32_STATE, 0, 0},
    {"olmo", 0, 0, 0},
    {"olmo2", 0, 0, 0},
    {"olmo3", 0, 4, 0},
    {"olmoe", HAS_EXPERTS, 0, 0},
    {"phi", UNGATED_FEED | QKV_BIAS, 0, 0},
    {"phi3", 0, 0, 0},
    {"phimoe", HAS_EXPERTS, 0, 0},
    {"qwen2", QWEN_2, 0, 0},
    {"qwen2_5_vl", QWEN_2, 0, 0},
    {"qwen2_moe", QWEN_2 | HAS_EXPERTS, 0, 0},
    {"qwen2_vl", QWEN_2, 0, 0},
    {"qwen3", QWEN_3, 0, 128},
    {"qwen3_5", QWEN_HYBRID, 4, 256},
    {"qwen3_5_moe", QWEN_HYBRID | HAS_EXPERTS, 4, 256},
    {"qwen3_moe", QWEN_3 | HAS_EXPERTS, 0, 0},
    {"qwen3_next", QWEN_HYBRID | HAS_EXPERTS, 4, 256},
    {"qwen3_vl", QWEN_3, 0, 128},
    {"qwen3_vl_moe", QWEN_3 | HAS_EXPERTS, 0, 0},
    {"seed_oss", 0, 0, 128},
    {"smollm3", TIED_BY_DEFAULT | OPT_IN_WINDOW, 0, 0},
    {"stablelm", 0, 0, 0},
    {"starcoder2", TIED_BY_DEFAULT | UNGATED_FEED | QKV_BIAS, 0, 0},
    {"step3p5", HAS_EXPERTS | QK_NORM, 0, 0},
    {"step3p7", HAS_EXPERTS | QK_NORM, 0, 0},
};

const ModelFamily *family_of_type(const char *model_type)
{
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const size_t length = strlen(families[i].model_type);
        if (strncmp(model_type, families[i].model_type, length) == 0 &&
            (model_type[length] == '\0' || strcmp(model_type + length, "_text") == 0)) {
            return &families[i];
        }
    }
    return NULL;
}

const ModelFamily *family_of_architecture(const char *architecture)
{
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const char *type = families[i].model_type;
        const char *rest = architecture;
        while (*type == '_' || (*type != '\0' && *type == tolower((unsigned char)*rest))) {
            rest += *type++ != '_';
        }
        if (*type == '\0' && strcmp(rest, "ForCausalLM") == 0) {
            return &families[i];
        }
    }
    return NULL;
}
