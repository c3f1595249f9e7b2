#include "server/service/operations/goaway.h"

#include <grpc/byte_buffer.h>
#include <grpc/slice.h>
#include <grpcpp/server.h>

// grpc_core::Server::SendGoaways(), which libgrpc exports but has in no installed header.
void SendGoawaysOfCoreServer(void* core_server) asm("_ZN9grpc_core6Server11SendGoawaysEv");

namespace malkus::service {

// gRPC's core must be entered through a public function, which sets up the thread's execution
// context. grpc_byte_buffer_destroy() does that, and then calls back to free the buffer's slices.
void SendGoaway(grpc::Server& server) {
  char byte = 0;
  grpc_slice slice =
      grpc_slice_new_with_user_data(&byte, 1, SendGoawaysOfCoreServer, server.c_server());
  grpc_byte_buffer* const buffer = grpc_raw_byte_buffer_create(&slice, 1);
  grpc_slice_unref(slice);
  grpc_byte_buffer_destroy(buffer);
}

}  // namespace malkus::service
