// Evaluates a config file, and writes {config, env} or {error} to descriptor 3.
// The file is argv[1]; without one, standard input holds an expression.
// Everything stands in one block, because `node -e` shares its top-level names
// with the modules that it loads.
{
  const fs = require('fs');
  const file = process.argv[1];
  const inherited = { ...process.env };

  const load = async () => {
    if (!file) return require('vm').runInThisContext(`(${fs.readFileSync(0, 'utf8')}\n)`);
    let exported;
    try {
      exported = require(file);
    } catch (error) {
      if (error?.code !== 'ERR_REQUIRE_ASYNC_MODULE') throw error;
      exported = await import(require('url').pathToFileURL(file));
    }
    if (!exported?.__esModule && exported?.[Symbol.toStringTag] !== 'Module') return exported;
    const { apps, deploy } = exported;
    return apps ? { apps: await apps, deploy, static: exported.static } : exported.default;
  };

  const plain = (key, value) => {
    if (typeof value === 'bigint') return String(value);
    if (!(value instanceof RegExp)) return value;
    console.error(`warning: ${file}: ${value} has no effect; write a glob instead of a regular expression`);
  };

  const explain = (error) => {
    const stack = String(error?.stack);
    const at = file ? stack.indexOf(`${fs.realpathSync(file)}:`) : -1;
    const line = at < 0 ? null : /:(\d+)(:\d+\)?)?$/m.exec(stack.slice(at));
    return (line ? `line ${line[1]}: ` : '') + String(error).split('\n')[0];
  };

  // Exiting at once ends any timer or connection that the file left behind.
  const finish = (answer) => {
    fs.writeFileSync(3, answer);
    process.exit(0);
  };

  load()
    .then((config) => {
      if (typeof config === 'function') throw 'it exports a function; export what that returns';
      const added = Object.entries(process.env).filter(([name, value]) => inherited[name] !== value);
      return JSON.stringify({ config, env: Object.fromEntries(added) }, plain);
    })
    .then(finish, (error) => finish(JSON.stringify({ error: explain(error) })));
}
