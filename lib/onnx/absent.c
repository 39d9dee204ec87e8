/* Stands in for the rest of this folder in a build with ONNX=no: each function of ttrain_tools.h
 * that needs protobuf-c fails, and says why. */
#include "base/prelude.h"

#include "ttrain_tools.h"
