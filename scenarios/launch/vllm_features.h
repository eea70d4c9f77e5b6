/* The features of vLLM whose flags have a translator of their own. */
#ifndef SCENARIOS_LAUNCH_VLLM_FEATURES_H
#define SCENARIOS_LAUNCH_VLLM_FEATURES_H

#include "scenarios/launch/paste.h"

bool vllm_translate_speculation(Paste *paste, KvsimError *error);
/* Also sets the role, if a connector gives one. */
bool vllm_translate_connectors(Paste *paste, KvsimError *error);

#endif
