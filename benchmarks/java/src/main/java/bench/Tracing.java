package bench;

import java.nio.ByteBuffer;
import org.apache.avro.ipc.RPCContext;
import org.apache.avro.ipc.RPCPlugin;

/** Sends the trace context with each call, and checks on the server that it arrived. */
final class Tracing extends RPCPlugin {
  @Override
  public void clientSendRequest(RPCContext context) {
    context.requestCallMeta().put("traceparent", ByteBuffer.wrap(Samples.TRACEPARENT));
  }

  @Override
  public void serverReceiveRequest(RPCContext context) {
    if (!context.requestCallMeta().containsValue(ByteBuffer.wrap(Samples.TRACEPARENT))) {
      throw new IllegalArgumentException("the call's metadata is " + context.requestCallMeta());
    }
  }
}
