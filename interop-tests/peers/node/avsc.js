// Servers and clients built on avsc.

'use strict';

const { Service } = require('avsc');

const load = (protocol) => Service.forProtocol(protocol, { wrapUnions: true });

// Returns the functions that take a socket, and an HTTP request.
exports.serve = (protocol, answer) => {
  const service = load(protocol);
  const server = service.createServer();
  for (const message of service.messages) {
    server.onMessage(message.name, (request, reply) => answer(message, request, reply));
  }
  return {
    onSocket: (socket) => server.createChannel(socket),
    onRequest: (request, response) =>
      server.createChannel((respond) => {
        respond(null, response);
        return request;
      }),
  };
};

// The transport is either a socket, or a function that starts an HTTP request.
exports.connect = (protocol, { socket, post, noPing }) => {
  const client = load(protocol).createClient({ strictTypes: true, timeout: 0 });
  const overHttp = (done) => post((response) => done(null, response)).on('error', done);
  client.createChannel(socket ?? overHttp, { noPing });
  return {
    message: (name) => client.service.message(name),
    emit: (message, request, done) => client.emitMessage(message.name, request, done),
  };
};
