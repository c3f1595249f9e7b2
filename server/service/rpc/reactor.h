#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include "absl/status/status.h"
#include "server/service/rpc/admission.h"
#include "server/service/rpc/resources.h"
#include "server/service/rpc/route.h"

namespace malkus::service {

// On the wire an RPC of any shape is two streams of bytes, so one reactor serves them all.
using RawReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// The one path that every request takes: it is admitted, its handler runs on the pools as far as
// the client keeps up, its status is mapped, and it is logged. If `welcome` is an error, that
// is the answer. The reactor deletes itself, and the other arguments must outlive it.
RawReactor* StartCall(const Route& route, grpc::CallbackServerContext& context, bool in_process,
                      const absl::Status& welcome, Admission& admission, Resources& resources);

}  // namespace malkus::service
