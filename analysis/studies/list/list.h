/* The `list` studies: what the program knows by name. Each result has one array, named as the
 * command is: "gpus", "models", ... */
#ifndef ANALYSIS_STUDIES_LIST_LIST_H
#define ANALYSIS_STUDIES_LIST_LIST_H

#include "analysis/common/study.h"

StudyFunction list_gpus, list_models, list_policies, list_routers, list_formats;

#endif
