// node server.js FIFO PORT writes its pid to FIFO once it listens, and again
// when /block is about to stall its event loop for 2 s.
const [fifo, port] = process.argv.slice(2);
const announce = () => require('fs').writeFileSync(fifo, `${process.pid}\n`);

require('http').createServer((req, res) => {
  if (req.url === '/block') {
    announce();
    for (const end = Date.now() + 2000; Date.now() < end;);
  }
  res.end('ok');
}).listen(Number(port), '127.0.0.1', announce);
