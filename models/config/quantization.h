/* Reads how a checkpoint stores each matrix, and which type of KV cache it asks for. */
#ifndef MODELS_CONFIG_QUANTIZATION_H
#define MODELS_CONFIG_QUANTIZATION_H

#include "models/llm.h"

/* `config` is the `quantization_config`, and `beside` ModelOpt's hf_quant_config.json; either may
 * be NULL. `expert_dtype` is what the model's own config says of its experts. What cannot be read
 * is noted in `unread`, and leaves every matrix plain. */
void quantization_read(Arena *arena, const cJSON *config, const cJSON *beside,
                       const char *expert_dtype, Llm *llm);

#endif
