// A plain HTTP server. It knows nothing of pmgo, and needs no change to share
// its port, reload without loss and report its loop delay.
const http = require('node:http');

const host = process.env.HOST ?? '127.0.0.1';
const port = process.env.PORT ?? 3000;

const server = http.createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://localhost');
  const ms = Math.min(Number(searchParams.get('ms') ?? 100), 10_000);
  const answer = () => response.end(`Hello from Node, pid ${process.pid}\n`);

  if (pathname === '/io-bound') {
    setTimeout(answer, ms);
    return;
  }
  if (pathname === '/cpu-bound') {
    // Blocks the event loop, which `pmgo list` and `pmgo monit` then show.
    for (const end = Date.now() + ms; Date.now() < end; );
  }
  answer();
});

server.listen(port, host, () => console.log(`listening on http://${host}:${port}`));
