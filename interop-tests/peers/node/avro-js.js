// Servers and clients built on avro-js, with the same interface as avsc.js.
// Nothing listens for 'error' events, so a call without an id or a stray reply ends the peer.

'use strict';

const avro = require('avro-js');

exports.serve = (protocol, answer) => {
  const service = avro.parse(protocol);
  for (const message of Object.values(service.getMessages())) {
    service.on(message.name, (request, _listener, reply) => {
      answer(message, request, reply);
      if (message.oneWay) {
        // Over HTTP, even a one-way call is answered by its handler.
        reply?.(null, null);
      }
    });
  }
  return {
    onSocket: (socket) => service.createListener(socket),
    onRequest: (request, response) =>
      service.createListener((respond) => {
        respond(response);
        return request;
      }),
  };
};

exports.connect = (protocol, { socket, post }) => {
  const service = avro.parse(protocol);
  const emitter = service.createEmitter(socket ?? post).setMaxListeners(0);
  return {
    message: (name) => service.getMessages()[name],
    emit(message, request, done) {
      service.emit(message.name, request, emitter, (error, response) =>
        done(error ?? undefined, response),
      );
      if (message.oneWay && socket) {
        done();
      }
    },
  };
};
