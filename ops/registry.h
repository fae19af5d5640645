#ifndef GRAPHC_OPS_REGISTRY_H_
#define GRAPHC_OPS_REGISTRY_H_

#include "graph/schema.h"

namespace graphc {

// Every version of every op that graphc has.
const OpRegistry& BuiltinOps();

}  // namespace graphc

#endif  // GRAPHC_OPS_REGISTRY_H_
