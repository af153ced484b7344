<?php

declare(strict_types=1);

namespace Effission\Runtime;

/** What to run: a file, and the function in it to call; with no function, the file is run as a script. */
final class Target
{
    private const DEFAULT_FUNCTION = 'handler';

    /** Whether the package's own code, which is all but `vendor`, names `php://input`. */
    public readonly bool $readsInput;

    private function __construct(
        public readonly string $root,
        public readonly string $file,
        public readonly ?string $function,
        string $package,
    ) {
        $this->readsInput = self::namesInput($file) || self::namesInput($package);
    }

    /** `$entrypoint` is "file.php::function", "file.php", or empty. */
    public static function resolve(string $filepath, string $entrypoint): self
    {
        $path = realpath($filepath) ?: throw new HttpError("there is no code at $filepath", 500);
        [$name, $function] = explode('::', trim($entrypoint), 2) + [1 => ''];
        $file = is_dir($path) ? self::fileIn($path, $name) : $path;
        $source = @file_get_contents($file);
        if ($source === false) {
            throw new HttpError("$file cannot be read", 500);
        }
        if ($name === '' && $function === '' && self::declaresDefaultFunction($source)) {
            $function = self::DEFAULT_FUNCTION;
        }

        return new self(is_dir($path) ? $path : dirname($path), $file, $function === '' ? null : $function, $path);
    }

    /** Leaves the package's folder out of the paths in a message. */
    public function shorten(string $text): string
    {
        return str_replace("$this->root/", '', $text);
    }

    private static function fileIn(string $folder, string $name): string
    {
        $held = array_diff(scandir($folder) ?: [], ['.', '..']);
        $scripts = array_values(preg_grep('/\.php$/D', $held) ?: []);
        $name = $name === '' ? (count($scripts) === 1 ? $scripts[0] : 'index.php') : $name;
        foreach (["$folder/$name", "$folder/$name.php"] as $file) {
            if (is_file($file)) {
                return $file;
            }
        }
        $list = implode(', ', array_slice($held, 0, 20));
        throw new HttpError(
            "the package has no file \"$name\" (an entry point reads \"file.php::function\"); it holds: $list",
            500,
        );
    }

    private static function namesInput(string $path): bool
    {
        if (!is_dir($path)) {
            return stripos((string) @file_get_contents($path), Input::URL) !== false;
        }
        foreach (array_diff(@scandir($path) ?: [], ['.', '..', 'vendor', 'node_modules']) as $name) {
            $entry = "$path/$name";
            $counts = is_dir($entry) ? !is_link($entry) : preg_match('/\.(php|inc|phtml)$/iD', $name) === 1;
            if ($counts && self::namesInput($entry)) {
                return true;
            }
        }

        return false;
    }

    /** A method of that name, being inside braces, does not count. */
    private static function declaresDefaultFunction(string $source): bool
    {
        $depth = 0;
        $afterKeyword = false;
        foreach (@\PhpToken::tokenize($source) as $token) {
            if ($token->isIgnorable()) {
                continue;
            }
            if ($afterKeyword && $depth === 0 && strcasecmp($token->text, self::DEFAULT_FUNCTION) === 0) {
                return true;
            }
            $afterKeyword = $token->is(T_FUNCTION);
            $depth += (int) $token->is([ord('{'), T_CURLY_OPEN, T_DOLLAR_OPEN_CURLY_BRACES]);
            $depth -= (int) $token->is(ord('}'));
        }

        return false;
    }
}
