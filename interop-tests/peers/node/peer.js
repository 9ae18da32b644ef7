// A scripted server and a client, over TCP and HTTP, on the library that the argument names.
// Reads one JSON command a line from standard input, and answers each with one line.

'use strict';

const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const readline = require('node:readline');

const library = require(`./${process.argv[2]}`);

const LOOPBACK = '127.0.0.1';
const CALLS_IN_FLIGHT = 1000;

const scripts = new Map();
let client;
let connections = 0;

const load = (path) => JSON.parse(fs.readFileSync(path, 'utf8'));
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
    reply(null, String(message.responseType) === '"null"' ? null : Object.values(request)[0]);
  }
}

function httpTransport(url) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: 16 });
  const options = { method: 'POST', headers: { 'content-type': 'avro/binary' }, agent };
  return (onResponse) => http.request(url, options, onResponse);
}

function outcome(message, request) {
  return new Promise((resolve) => {
    client.emit(message, request, (error, response = null) => {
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
    const { onSocket, onRequest } = library.serve(load(protocol), answer);
    const { protocol: scheme, port } = new URL(url);
    const listener =
      scheme === 'http:'
        ? http.createServer(onRequest)
        : net.createServer({ noDelay: true }, onSocket);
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
    const address = { host: LOOPBACK, port, noDelay: true };
    const transport =
      scheme === 'http:' ? { post: httpTransport(url) } : { socket: net.connect(address) };
    client = library.connect(load(protocol), { ...transport, noPing });
  },

  async call({ message: name, calls }) {
    const message = client.message(name);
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
    const message = client.message(name);
    const [field] = message.requestType.getFields();
    const result = await outcome(message, { [field.getName()]: fs.readFileSync(file) });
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
