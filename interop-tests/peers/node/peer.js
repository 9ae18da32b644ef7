// A peer built on avsc: a scripted server and a client, over TCP and HTTP.
// Reads one JSON command a line from standard input, and answers each with one line.

'use strict';

const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const readline = require('node:readline');
const { Service } = require('avsc');

const LOOPBACK = '127.0.0.1';
const CALLS_IN_FLIGHT = 1000;

const scripts = new Map();
let client;
let connections = 0;

function load(path) {
  return Service.forProtocol(JSON.parse(fs.readFileSync(path, 'utf8')), { wrapUnions: true });
}

const fromJson = (type, json) => type.fromString(JSON.stringify(json));
const toJson = (type, value) => JSON.parse(type.toString(value));

// A message returns its first parameter unless it has a script.
function answer(message, request, reply) {
  const script = scripts.get(message.name) ?? {};
  if ('journal' in script) {
    fs.appendFileSync(script.journal, `${message.requestType.toString(request)}\n`);
  }
  if (message.oneWay) {
    return;
  }
  if ('crash' in script) {
    reply(new Error(script.crash));
  } else if ('error' in script) {
    reply(fromJson(message.errorType, script.error));
  } else if ('response' in script) {
    reply(null, fromJson(message.responseType, script.response));
  } else {
    reply(null, message.responseType.typeName === 'null' ? null : Object.values(request)[0]);
  }
}

function httpListener(server) {
  return http.createServer((request, response) => {
    server.createChannel((respond) => {
      respond(null, response);
      return request;
    });
  });
}

function httpTransport(url) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: 16 });
  const options = { method: 'POST', headers: { 'content-type': 'avro/binary' }, agent };
  return (done) => http.request(url, options, (response) => done(null, response)).on('error', done);
}

function outcome(message, request) {
  return new Promise((resolve) => {
    client.emitMessage(message.name, request, (error, response = null) => {
      if (error === undefined) {
        resolve({ response });
      } else if ('string' in error) {
        resolve({ failure: error.string });
      } else {
        resolve({ error: toJson(message.errorType, error) });
      }
    });
  });
}

const commands = {
  async serve({ url, protocol }) {
    const service = load(protocol);
    const server = service.createServer();
    for (const message of service.messages) {
      server.onMessage(message.name, (request, reply) => answer(message, request, reply));
    }
    const { protocol: scheme, port } = new URL(url);
    const listener =
      scheme === 'http:'
        ? httpListener(server)
        : net.createServer({ noDelay: true }, (socket) => server.createChannel(socket));
    listener.on('connection', () => connections++);
    await once(listener.listen(Number(port), LOOPBACK), 'listening');
    return listener.address().port;
  },

  script(script) {
    scripts.set(script.message, script);
  },

  connections: () => connections,

  connect({ url, protocol, noPing }) {
    const { protocol: scheme, port } = new URL(url);
    client = load(protocol).createClient({ strictTypes: true, timeout: 0 });
    const address = { host: LOOPBACK, port, noDelay: true };
    const transport = scheme === 'http:' ? httpTransport(url) : net.connect(address);
    client.createChannel(transport, { noPing });
  },

  async call({ message: name, calls }) {
    const message = client.service.message(name);
    const outcomes = [];
    for (let start = 0; start < calls.length; start += CALLS_IN_FLIGHT) {
      const batch = calls.slice(start, start + CALLS_IN_FLIGHT);
      const started = batch.map((json) => outcome(message, fromJson(message.requestType, json)));
      outcomes.push(...(await Promise.all(started)));
    }
    return outcomes.map((result) =>
      'response' in result ? { response: toJson(message.responseType, result.response) } : result,
    );
  },

  async call_with_file({ message: name, file, response_file: responseFile }) {
    const message = client.service.message(name);
    const [field] = message.requestType.fields;
    const result = await outcome(message, { [field.name]: fs.readFileSync(file) });
    if (!('response' in result)) {
      throw new Error(JSON.stringify(result));
    }
    fs.writeFileSync(responseFile, result.response);
  },
};

async function run(line) {
  try {
    const { command, arguments: args } = JSON.parse(line);
    return { ok: (await commands[command](args)) ?? null };
  } catch (failure) {
    console.error(failure);
    return { failed: String(failure) };
  }
}

readline
  .createInterface({ input: process.stdin })
  .on('line', async (line) => console.log(JSON.stringify(await run(line))))
  .on('close', () => process.exit(0));
