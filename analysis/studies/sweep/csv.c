/* A sweep as CSV: the varied options, the policy, its figures and its annotations. */
#include "analysis/render/csv.h"
#include "analysis/common/metrics.h"
#include "analysis/studies/sweep/report.h"

typedef enum {
    OF_VALUES,
    OF_RUN,
    OF_ANNOTATION,
    OF_POINT
} Source;

typedef struct {
    const char *path;
    Source source;
} CsvColumn;

typedef VECTOR(CsvColumn) CsvColumns;

static const CsvColumn run_columns[] = {
    {"policy", OF_RUN},
    {"kv_blocks", OF_RUN},
    {"duration_s", OF_RUN},
    {"block_utilization.mean", OF_RUN},
    {"block_utilization.peak", OF_RUN},
    {"gpu_busy", OF_RUN},
    {"requests.offered", OF_RUN},
};

static const CsvColumn last_columns[] = {
    {"overloaded", OF_RUN},      {"cost", OF_ANNOTATION},           {"knee", OF_ANNOTATION},
    {"frontier", OF_ANNOTATION}, {"loses_requests", OF_ANNOTATION}, {"error", OF_POINT},
};

/* A varied option stands in for the figure of its name. */
static CsvColumns columns_of(Arena *arena, const cJSON *result)
{
    const cJSON *values = json_at(cJSON_GetArrayItem(json_at(result, "points"), 0), "values");
    CsvColumns columns = {0};
    for (const cJSON *value = cJSON_IsObject(values) ? values->child : NULL; value != NULL;
         value = value->next) {
        VECTOR_PUSH(arena, &columns, (CsvColumn){value->string, OF_VALUES});
    }
    for (size_t i = 0; i < COUNT_OF(run_columns); i++) {
        if (json_at(values, run_columns[i].path) == NULL) {
            VECTOR_PUSH(arena, &columns, run_columns[i]);
        }
    }
    size_t count = 0;
    const Metric *metrics = metrics_all(&count);
    for (size_t i = 0; i < count; i++) {
        VECTOR_PUSH(arena, &columns, (CsvColumn){metrics[i].path, OF_RUN});
    }
    for (size_t i = 0; i < COUNT_OF(last_columns); i++) {
        VECTOR_PUSH(arena, &columns, last_columns[i]);
    }
    return columns;
}

static const char *cell_of(Arena *arena, const SweepRow *row, const CsvColumn *column)
{
    const cJSON *const sources[] = {json_at(row->point, "values"), row->run, row->annotation,
                                    row->point};
    const cJSON *value = json_at(sources[column->source], column->path);
    if (value == NULL || cJSON_IsNull(value)) {
        return "";
    }
    const char *text = cJSON_IsString(value) ? value->valuestring : json_print(arena, value, false);
    return cJSON_IsNumber(value) ? text : csv_cell(arena, terminal_safe(arena, text));
}

const char *sweep_csv(Arena *arena, const cJSON *result)
{
    const CsvColumns columns = columns_of(arena, result);
    Text csv = {.arena = arena};
    for (size_t i = 0; i < columns.count; i++) {
        text_add(&csv, "%s%c", csv_cell(arena, terminal_safe(arena, columns.items[i].path)),
                 i + 1 < columns.count ? ',' : '\n');
    }
    for (SweepRow row = {.result = result}; sweep_next_row(&row);) {
        Arena *scratch = arena_child(arena);
        for (size_t i = 0; i < columns.count; i++) {
            text_add(&csv, "%s%c", cell_of(scratch, &row, &columns.items[i]),
                     i + 1 < columns.count ? ',' : '\n');
        }
        arena_destroy(scratch);
    }
    return text_string(&csv);
}
