#include "scenarios/import/gpu_label.h"

#include <string.h>
#include <strings.h>

#include "models/catalogue.h"
#include "scenarios/parse/words.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "traces/text/yaml.h"

static const char LABELS[] =
    "nvidia.com/gpu.product cloud.google.com/gke-accelerator "
    "gpu.nvidia.com/model amd.com/gpu.product-name karpenter.k8s.aws/instance-gpu-name "
    "eks.amazonaws.com/instance-gpu-name node.kubernetes.io/instance-type";

/* Labels that start so, and do not spell their GPU: Google's first A100, and EC2's families. */
static const char *const STARTS[][2] = {{"nvidia-tesla-a100", "a100-40gb"},
                                        {"g4dn.", "t4"},
                                        {"g5.", "a10g"},
                                        {"g6.", "l4"},
                                        {"g6e.", "l40s"},
                                        {"p4d.", "a100-40gb"},
                                        {"p4de.", "a100-80gb"},
                                        {"p5.", "h100-sxm"},
                                        {"p5e.", "h200"},
                                        {"p5en.", "h200"},
                                        {"p6-b200.", "b200"}};

const char *gpu_label_in(const cJSON *node)
{
    if (node->string != NULL && words_include(LABELS, ' ', node->string)) {
        return yaml_text(node);
    }
    if (words_include(LABELS, ' ', json_string_at(node, "key", "-")) &&
        strcmp(json_string_at(node, "operator", ""), "In") == 0) {
        return yaml_text(cJSON_GetArrayItem(json_at(node, "values"), 0));
    }
    const char *label = NULL;
    for (const cJSON *item = node->child; item != NULL && label == NULL; item = item->next) {
        label = gpu_label_in(item);
    }
    return label;
}

/* "NVIDIA-H100-80GB-HBM3", "AMD_Instinct_MI300X_OAM": the longest run of its words that is known.
 */
const char *gpu_of_label(Arena *arena, const char *label)
{
    for (size_t i = 0; i < COUNT_OF(STARTS); i++) {
        if (strncasecmp(label, STARTS[i][0], strlen(STARTS[i][0])) == 0) {
            return STARTS[i][1];
        }
    }
    if (strstr(label, "-MIG-") != NULL) { /* a slice of a GPU */
        return NULL;
    }
    const char *words = text_format(arena, "%.100s", label);
    for (const char *start = words; *start != '\0'; start += strspn(start, "-_")) {
        for (size_t length = strlen(start); length > 0; length--) {
            CatalogueEntry entry;
            if (strchr("-_", start[length]) != NULL &&
                catalogue_find(arena, CATALOGUE_GPUS, text_copy(arena, start, length), &entry)) {
                return entry.name;
            }
        }
        start += strcspn(start, "-_");
    }
    return NULL;
}
