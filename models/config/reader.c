#include "models/config/reader.h"

#include "sim/base/text.h"

LayerSet read_layer_numbers(Fields *fields, const char *key, int first_number)
{
    const cJSON *list = field_value(fields, key);
    LayerSet set = {{false}};
    bool valid = list == NULL || (cJSON_IsArray(list) && cJSON_GetArraySize(list) <= MAX_LAYERS);
    for (const cJSON *item = list != NULL ? list->child : NULL; valid && item != NULL;
         item = item->next) {
        const double index = cJSON_GetNumberValue(item) - first_number;
        valid = index >= 0 && index < MAX_LAYERS;
        set.holds[valid ? (size_t)index : 0] = true;
    }
    if (!valid) {
        fields_fail(fields, "\"%s\" must be a list of layer numbers", key);
    }
    return set;
}

const cJSON *read_layer_list(ConfigReader *reader, const Fields *fields, const char *key)
{
    const cJSON *list = field_value(fields, key);
    const int64_t layers = reader->llm->layer_count;
    const int64_t items = cJSON_GetArraySize(list);
    if (list != NULL &&
        (!cJSON_IsArray(list) || items < layers || items > layers + MAX_PREDICTION_LAYERS)) {
        fields_fail(&reader->fields, "\"%s\" must list each of the %lld layers", key,
                    (long long)layers);
        return NULL;
    }
    return list;
}

Fields open_section(ConfigReader *reader, const char *key)
{
    Fields section = fields_of(field_value(&reader->fields, key), reader->fields.error);
    if (section.object != NULL &&
        (!cJSON_IsObject(section.object) || cJSON_GetArraySize(section.object) > MAX_CONFIG_KEYS)) {
        fields_fail(&reader->fields, "\"%s\" must be an object of at most %d keys", key,
                    MAX_CONFIG_KEYS);
        section.object = NULL;
    }
    section.failed = reader->fields.failed;
    return section;
}

void close_section(ConfigReader *reader, const Fields *section)
{
    reader->fields.failed |= section->failed;
}

void note_unread_shape(ConfigReader *reader, const char *what)
{
    if (reader->llm->unread[LLM_SHAPE] == NULL) {
        reader->llm->unread[LLM_SHAPE] = text_format(reader->arena, "cannot size %s", what);
    }
}

void add_matrix(const ModuleBuilder *builder, const char *names, int64_t inputs, int64_t outputs,
                MatrixSplit split)
{
    LlmLayer *layer = builder->layer;
    if (inputs * outputs == 0) {
        return;
    }
    layer->matrices[layer->matrix_count++] = (LlmMatrix){.module = builder->module,
                                                         .parents = builder->parents,
                                                         .names = names,
                                                         .inputs = inputs,
                                                         .outputs = outputs,
                                                         .split = split,
                                                         .format = PLAIN_WEIGHTS};
    layer->parameters[builder->module] += builder->copies * inputs * outputs;
}
