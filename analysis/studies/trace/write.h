/* Writing traffic to a trace file, as `trace convert` and `trace generate` do. */
#ifndef ANALYSIS_STUDIES_TRACE_WRITE_H
#define ANALYSIS_STUDIES_TRACE_WRITE_H

#include "analysis/common/study.h"

StudyFunction trace_convert_study;
/* Without --out or --save-workload, the trace goes to standard output. */
StudyFunction trace_generate_study;

#endif
