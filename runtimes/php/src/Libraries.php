<?php

declare(strict_types=1);

namespace Effission\Runtime;

/**
 * Loads the function's Composer packages, then the runtime's PSR-7 and PSR-3 classes. In that order, these implement
 * whichever version of the interfaces the function uses: their parameters are wide and their return types narrow.
 */
final class Libraries
{
    private const CLASSES = ['Stream', 'Uri', 'UploadedFile', 'Message', 'Response', 'ServerRequest', 'Logger'];

    /** For a function that names these without shipping them. Being empty, they clash with no implementation. */
    private const STAND_INS = [
        'Psr\Http\Message\MessageInterface' => 'interface MessageInterface {}',
        'Psr\Http\Message\RequestInterface' => 'interface RequestInterface extends MessageInterface {}',
        'Psr\Http\Message\ResponseInterface' => 'interface ResponseInterface extends MessageInterface {}',
        'Psr\Http\Message\ServerRequestInterface' => 'interface ServerRequestInterface extends RequestInterface {}',
        'Psr\Http\Message\StreamInterface' => 'interface StreamInterface {}',
        'Psr\Http\Message\UploadedFileInterface' => 'interface UploadedFileInterface {}',
        'Psr\Http\Message\UriInterface' => 'interface UriInterface {}',
        'Psr\Log\LoggerInterface' => 'interface LoggerInterface {}',
        'Psr\Log\LogLevel' => 'class LogLevel { const EMERGENCY = "emergency", ALERT = "alert", CRITICAL = "critical",
            ERROR = "error", WARNING = "warning", NOTICE = "notice", INFO = "info", DEBUG = "debug"; }',
    ];

    public static function hasOpcache(): bool
    {
        return function_exists('opcache_get_status') && @opcache_get_status(false) !== false;
    }

    /** While the pod is generic. A class that implements an interface is compiled by this, but not yet declared. */
    public static function precompile(): void
    {
        foreach (self::hasOpcache() ? self::CLASSES : [] as $class) {
            opcache_compile_file(__DIR__ . "/../psr/$class.php");
        }
    }

    public static function load(string $root): void
    {
        $project = getenv('EFFISSION_PROJECT_DIR');
        if ($project && is_dir("$project/vendor") && !file_exists("$root/vendor")) {
            // A link, because functions spell out `require __DIR__ . '/vendor/autoload.php'`.
            @symlink((string) realpath("$project/vendor"), "$root/vendor");
        }
        if (is_file("$root/vendor/autoload.php")) {
            require_once "$root/vendor/autoload.php";
        }
        spl_autoload_register(static function (string $name): void {
            if (isset(self::STAND_INS[$name])) {
                eval('namespace ' . substr($name, 0, strrpos($name, '\\')) . '; ' . self::STAND_INS[$name]);
            }
        });
        foreach (self::CLASSES as $class) {
            require __DIR__ . "/../psr/$class.php";
        }
    }
}
