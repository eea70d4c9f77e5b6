/* Columns of a table that each show one number of a JSON object. */
#ifndef ANALYSIS_RENDER_COLUMNS_H
#define ANALYSIS_RENDER_COLUMNS_H

#include "analysis/common/units.h"
#include "analysis/render/page.h"

typedef struct {
    const char *label, *path;
    ShowFunction *show;
} TableColumn;

NEVER_NULL const char *column_text(Arena *arena, const TableColumn *column, const cJSON *object);

/* Both add a cell for each column to the table's last row. */
void columns_add_labels(Table *table, const TableColumn *columns, size_t count);
void columns_add_cells(Arena *arena, Table *table, const TableColumn *columns, size_t count,
                       const cJSON *object);

#endif
